"""`hookline demo`. `examples` links to the repository's folder, so that a wheel carries a copy."""
