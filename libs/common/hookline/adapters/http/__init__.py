"""HTTP as the gateway and the actions share it: bodies, headers, and the client that jobs call out with."""
