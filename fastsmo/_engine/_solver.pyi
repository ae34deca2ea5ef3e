"""Compiled from src/solver/_solver.pyx. Only other compiled modules use it."""
