"""Compiled from src/capi.pyx. It is for Cython code: see capi.pxd."""
