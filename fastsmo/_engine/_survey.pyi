"""Compiled from src/solver/_survey.pyx. Only other compiled modules use it."""
