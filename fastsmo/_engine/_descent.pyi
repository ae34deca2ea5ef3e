"""Compiled from src/solver/_descent.pyx. Only other compiled modules use it."""
