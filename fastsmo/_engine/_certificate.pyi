"""Compiled from src/_certificate.pyx. Only other compiled modules use it."""
