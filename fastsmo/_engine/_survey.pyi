"""Compiled from src/_survey.pyx. Only other compiled modules use it."""
