"""What tests of the running product share. Import it as `tests.support`."""
