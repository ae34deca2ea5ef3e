"""The command line."""

from fastsmo._cli.arguments import main

__all__ = ["main"]
