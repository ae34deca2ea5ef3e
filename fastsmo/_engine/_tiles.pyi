"""Compiled from src/gram/_tiles.pyx."""

OVERLAPS: dict[str, int]
LINKS: dict[str, int]
