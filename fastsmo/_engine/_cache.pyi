"""Compiled from src/_cache.pyx. Only other compiled modules use it."""
