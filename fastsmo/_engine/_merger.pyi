"""Compiled from src/solver/_merger.pyx. Only other compiled modules use it."""
