"""Compiled from src/solver/_working_set.pyx. Only other compiled modules use it."""
