"""The one entry to every source. Each reader is imported when it is needed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from kmedrift.sources.definitions import FileSource, SqlSource, is_path
from kmedrift.sources.names import Selection

if TYPE_CHECKING:
    import pandas as pd


def read_table(source: Any, columns: Iterable[str] | None = None, *, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """Read a frame (pandas, Arrow, Polars), an array, a path or a source object as a pandas frame.

    Only `columns` are kept. One that the table lacks is skipped, because that can be a finding and not an error.
    `like` is the reference, or a sample of it, when `source` is a batch: how a file was saved must not make it differ,
    so its columns take the reference's letter case and, where text leaves the type open, the reference's types.
    """
    selection = Selection(None if columns is None else tuple(columns), like)
    if is_path(source):
        source = FileSource(source)
    if isinstance(source, FileSource):
        from kmedrift.sources.files import read_files

        return read_files(source, selection)
    if isinstance(source, SqlSource):
        from kmedrift.sources.sql import read_sql

        return read_sql(source, selection)
    from kmedrift.sources.frames import read_frame

    return read_frame(source, selection.columns)
