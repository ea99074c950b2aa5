"""What is installed: all features and extensions, put together."""
