"""Compiled from src/solver/_progress.pyx. Only other compiled modules use it."""
