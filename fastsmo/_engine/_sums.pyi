"""Compiled from src/solver/_sums.pyx. Only other compiled modules use it."""
