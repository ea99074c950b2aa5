"""How tenants share what a process has: each within a bound, and in turn."""
