"""Compiled from src/_working_set.pyx. Only other compiled modules use it."""
