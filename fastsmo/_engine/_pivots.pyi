"""Compiled from src/solver/_pivots.pyx. Only other compiled modules use it."""
