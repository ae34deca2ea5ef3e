"""Compiled from src/_solver.pyx. Only other compiled modules use it."""
