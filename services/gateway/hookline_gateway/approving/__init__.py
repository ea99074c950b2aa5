"""The page at which someone with no key answers an approval."""
