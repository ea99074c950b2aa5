"""What every job needs, whichever features it uses."""
