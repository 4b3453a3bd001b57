"""Where tables come from: frames, arrays, files and SQL. Importing this package loads nothing heavy."""

from kmedrift.sources.definitions import FileSource, SqlSource, Window, describe, source_from_spec
from kmedrift.sources.reading import read_table

__all__ = ["FileSource", "SqlSource", "Window", "describe", "read_table", "source_from_spec"]
