"""Compiled from src/solver/_iterate.pyx. Only other compiled modules use it."""
