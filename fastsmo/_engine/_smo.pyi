"""Compiled from src/_smo.pyx. Only other compiled modules use it."""
