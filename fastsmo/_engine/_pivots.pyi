"""Compiled from src/_pivots.pyx. Only other compiled modules use it."""
