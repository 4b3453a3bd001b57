"""The one entry to every source. Each reader is imported when it is needed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from kmedrift.settings import Settings
from kmedrift.sources.definitions import FileSource, SqlSource, is_path
from kmedrift.sources.names import Selection

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from kmedrift.sources.chunks import LocalChunks
    from kmedrift.tables.large import AnyTable


def read_table(source: Any, columns: Iterable[str] | None = None, *, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """Read a frame (pandas, Arrow, Polars), an array, a path or a source object whole, as a pandas frame.

    Only `columns` are kept. One that the table lacks is skipped, because that can be a finding and not an error.
    `like` is the reference, or a sample of it, when `source` is a batch: how a file was saved must not make it differ,
    so its columns take the reference's letter case and, where text leaves the type open, the reference's types.
    """
    selection = Selection(None if columns is None else tuple(columns), like, for_schema=False)
    return _as_frame(_open(source, selection, None, whole=True))


def open_table(
    source: Any, settings: Settings, columns: Iterable[str] | None = None, *, like: AnyTable | None = None
) -> AnyTable:
    """Like `read_table`, but a source that is too large to hold stays where it is, and only a sample is read."""
    import numpy as np

    from kmedrift.sources.chunks import ArrowChunks
    from kmedrift.tables.columns import with_encodable_names
    from kmedrift.tables.large import sample_of
    from kmedrift.tables.nested import with_parts

    selection = _selection(settings, columns, None if like is None else sample_of(like))
    opened = _as_frame(_open(source, selection, settings.group, whole=False))
    if not isinstance(opened, ArrowChunks):
        return with_parts(with_encodable_names(opened), selection.parts)
    from kmedrift.sources.sampling import with_sample

    # Two sides that are sorted alike must not be shuffled alike.
    return with_sample(opened, settings.group, np.random.default_rng([settings.seed, like is None]))


def open_rows(
    source: Any, settings: Settings, columns: Iterable[str] | None = None
) -> pd.DataFrame | pa.Table | LocalChunks:
    """The rows that `open_table` would find, in this process and without a sample, to be cut into batches."""
    return _open(source, _selection(settings, columns, None), settings.group, whole=_is_spark(source))


def _selection(settings: Settings, columns: Iterable[str] | None, like: pd.DataFrame | None) -> Selection:
    from kmedrift.tables.selection import parents_of

    wanted = None if columns is None else tuple(each for name in columns for each in (name, *parents_of(name)))
    parts = tuple(filter(None, [settings.time_column, settings.group, *settings.segments, *settings.unique_key]))
    return Selection(wanted, like, parts=parts)


def _is_spark(source: Any) -> bool:
    return any(kind.__module__.startswith("pyspark.sql") for kind in type(source).__mro__)


def _as_frame(opened: Any) -> Any:
    import pyarrow as pa

    from kmedrift.sources.frames import from_arrow

    return from_arrow(opened) if isinstance(opened, pa.Table) else opened


def _open(source: Any, selection: Selection, group: str | None, *, whole: bool) -> Any:
    """A pandas frame, an Arrow table or, unless the table is wanted `whole`, the chunks of a large one."""
    from kmedrift.sources import frames, lazy

    opened: Any
    if is_path(source) or isinstance(source, FileSource):
        from kmedrift.sources.files import open_files

        opened = open_files(FileSource(source) if is_path(source) else source, selection, whole=whole)
    elif isinstance(source, SqlSource):
        from kmedrift.sources.sql.reading import open_sql

        opened = open_sql(source, selection, group, whole=whole)
    elif _is_spark(source):
        from kmedrift.sources.spark import open_spark

        opened = open_spark(source, selection, whole=whole)
    elif (opened := lazy.open_lazy(source, selection, whole=whole)) is None:
        return frames.read_frame(source, selection.columns)
    return opened
