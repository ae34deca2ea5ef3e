"""Searches, cross-validation and many outputs, with the kernel work shared."""
