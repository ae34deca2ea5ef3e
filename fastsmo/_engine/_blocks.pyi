"""Compiled from src/_blocks.pyx. Only other compiled modules use it."""
