"""Where tables come from: frames, arrays, files, SQL and Spark. Importing this package loads nothing heavy."""

from kmedrift.sources.definitions import FileSource, SqlSource, Window, describe, source_from_spec
from kmedrift.sources.reading import open_table, read_table

__all__ = ["FileSource", "SqlSource", "Window", "describe", "open_table", "read_table", "source_from_spec"]
