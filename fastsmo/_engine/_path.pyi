"""Compiled from src/solver/_path.pyx. Only other compiled modules use it."""
