"""Compiled from src/solver/_smo.pyx. Only other compiled modules use it."""
