"""Compiled from src/solver/_renewal.pyx. Only other compiled modules use it."""
