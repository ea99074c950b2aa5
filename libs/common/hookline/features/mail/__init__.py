"""Mail: the `send_email` action, addresses, attachments and the queue. The mailer service does the delivery."""
