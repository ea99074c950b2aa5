"""What the services share, in layers. docs/explanation/architecture.md describes them."""
