"""Compiled from src/_problem.pyx. Only other compiled modules use it."""
