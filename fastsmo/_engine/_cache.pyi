"""Compiled from src/gram/_cache.pyx. Only other compiled modules use it."""
