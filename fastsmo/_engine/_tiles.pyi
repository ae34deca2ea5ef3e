"""Compiled from src/_tiles.pyx. Only other compiled modules use it."""
