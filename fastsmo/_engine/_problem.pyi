"""Compiled from src/solver/_problem.pyx. Only other compiled modules use it."""
