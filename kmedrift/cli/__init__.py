"""The `kmedrift` command."""

from kmedrift.cli.main import main

__all__ = ["main"]
