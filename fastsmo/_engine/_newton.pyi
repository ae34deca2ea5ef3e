"""Compiled from src/_newton.pyx. Only other compiled modules use it."""
