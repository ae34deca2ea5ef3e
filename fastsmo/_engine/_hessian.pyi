"""Compiled from src/solver/_hessian.pyx. Only other compiled modules use it."""
