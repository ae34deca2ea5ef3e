"""Compiled from src/_iterate.pyx. Only other compiled modules use it."""
