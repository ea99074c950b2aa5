"""The links by which someone with no key answers an approval, and the mail that carries each."""
