"""HTTP: the `http_request` action, which calls another system, and `http_response`, which answers a web request."""
