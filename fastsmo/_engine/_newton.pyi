"""Compiled from src/solver/_newton.pyx. Only other compiled modules use it."""
