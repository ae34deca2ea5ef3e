"""Compiled from src/solver/_gate.pyx. Only other compiled modules use it."""
