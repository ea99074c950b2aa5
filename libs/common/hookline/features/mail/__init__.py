"""What is needed to queue mail. The mailer service delivers it."""
