"""Compiled from src/solver/_certificate.pyx. Only other compiled modules use it."""
