"""Compiled from src/solver/_lasso.pyx. Only other compiled modules use it."""
