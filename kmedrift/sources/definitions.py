"""The source objects: they say where a table is, and open nothing until it is read."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import date, datetime
from numbers import Real
from typing import Any

from kmedrift.errors import ConfigurationError

FORMATS = ("csv", "parquet", "json", "jsonl", "excel", "delta")


@dataclass(frozen=True)
class Window:
    """The rows with `start <= column < end`. Either bound may be left open."""

    column: str
    start: datetime | date | str | None = None
    end: datetime | date | str | None = None

    def bounds(self) -> tuple[datetime | None, datetime | None]:
        """The bounds as datetimes. Text is parsed only now, so that it can be a template until then."""
        return _as_datetime(self.start), _as_datetime(self.end)


@dataclass(frozen=True, repr=False)
class FileSource:
    """A file, a folder of files or a glob, local or at an fsspec URL.

    `format`, `delimiter`, `decimal` and `date_format` are needed only where the file leaves them open.
    `sheet` names one of a workbook's sheets, and `version` a Delta table's version other than the latest.
    With `may_be_missing`, a path that names no file is a table without rows, and no error.
    """

    path: Any
    _: KW_ONLY
    window: Window | None = None
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    version: int | None = None
    may_be_missing: bool = False
    storage_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ConfigurationError(f"format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.decimal not in (None, ".", ","):
            raise ConfigurationError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.delimiter is not None and (len(self.delimiter) != 1 or not self.delimiter.isascii()):
            raise ConfigurationError(f"delimiter must be one ASCII character, not {self.delimiter!r}")
        if self.sheet is not None and not isinstance(self.sheet, str):
            raise ConfigurationError(f"sheet must be a sheet's name, as text, not {self.sheet!r}")
        if self.version is not None and (type(self.version) is not int or self.version < 0):
            raise ConfigurationError(f"version must be a whole number from 0, not {self.version!r}")

    def describe(self) -> str:
        """The path, without the user, password or signature that a URL may carry."""
        path = str(self.path)
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", path) if "://" in path else path

    def __repr__(self) -> str:
        return f"FileSource({self.describe()!r})"


@dataclass(frozen=True, repr=False)
class SqlSource:
    """A table or a query, in the database at a SQLAlchemy URL or engine.

    `query` is SQL text whose `:name` parameters are bound from `params`, or a SQLAlchemy selectable.
    `sample` has the database send only a random share of the rows (such as 0.01), or about so many (such as 100000).
    """

    url: Any
    _: KW_ONLY
    table: str | None = None
    query: Any = None
    schema: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    window: Window | None = None
    sample: float | None = None

    def __post_init__(self) -> None:
        if self.sample is not None and not (isinstance(self.sample, Real) and self.sample > 0 and self.sample != 1):
            raise ConfigurationError(f"sample must be a share below 1 or a number of rows, not {self.sample!r}")
        if (self.table is None) == (self.query is None):
            raise ConfigurationError("a SQL source needs either a table or a query")

    def describe(self) -> str:
        """What is read, without the URL or a query's text, which may hold secrets."""
        if self.table is None:
            return "a SQL query"
        return f"table {self.schema}.{self.table}" if self.schema else f"table {self.table}"

    def __repr__(self) -> str:
        return f"SqlSource({self.describe()})"


def source_from_spec(spec: str | Mapping[str, Any]) -> FileSource | SqlSource:
    """The source that a monitor file names: a path, or the arguments of a `FileSource` or a `SqlSource`."""
    if not isinstance(spec, Mapping):
        return FileSource(spec)
    if ("path" in spec) == ("url" in spec):
        raise ConfigurationError("a source needs either a path, or a url with a table or a query")
    arguments = dict(spec)
    if isinstance(arguments.get("window"), Mapping):
        arguments["window"] = _build(Window, arguments["window"])
    elif isinstance(arguments.get("window"), str):
        arguments["window"] = Window(arguments["window"])
    return _build(FileSource if "path" in spec else SqlSource, arguments)


def _build(kind: type, arguments: Mapping[str, Any]) -> Any:
    try:
        inspect.signature(kind).bind(**arguments)
    except TypeError as error:
        raise ConfigurationError(f"{kind.__name__}: {error}") from None
    return kind(**arguments)


def describe(source: Any) -> str:
    """A name for anything that `read_table` takes, safe to log and store."""
    if is_path(source):
        source = FileSource(source)
    return source.describe() if isinstance(source, FileSource | SqlSource) else f"a {type(source).__name__} in memory"


def is_path(source: Any) -> bool:
    """Whether this names files. Object-storage paths are not `os.PathLike`, but carry their file system."""
    return isinstance(source, str | os.PathLike) or (hasattr(type(source), "fs") and hasattr(type(source), "path"))


def _as_datetime(bound: datetime | date | str | None) -> datetime | None:
    try:
        return None if bound is None else datetime.fromisoformat(bound if isinstance(bound, str) else bound.isoformat())
    except (ValueError, AttributeError):
        raise ConfigurationError(f"a window's bound must be an ISO date or time, not {bound!r}") from None
