"""Finding the files that a path names, on disk or through fsspec."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

from kmedrift.errors import InputError
from kmedrift.sources.definitions import FileSource
from kmedrift.sources.parts import COMPRESSED, Part, is_data

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "csv"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
_UNKNOWN_SIZE = 1 << 30  # as a web server may not give it
# Such a table's folder also holds the files that were removed from it, and only its log tells them apart.
_LOGS = {"_delta_log/*": "Delta", "metadata/*.metadata.json*": "Iceberg", ".hoodie/*": "Hudi"}
_WAYS_IN = {
    "Delta": "give the table's own folder, and a window for a part of it",
    "Iceberg": "read it with Spark, or with PyIceberg's to_arrow_batch_reader(), and pass that",
    "Hudi": "read it with Spark, and pass that data frame",
}


def find_parts(source: FileSource) -> list[Part]:
    """A Delta table is one part."""
    where, path = source.describe(), str(source.path)
    if source.format == "delta":
        return [Part(os.path.expanduser(path), where, "delta", 0, {}, None)]
    try:
        filesystem, root, sizes = _remote_files(source) if "://" in path else _local_files(path)
    except ImportError as error:
        raise InputError(f"cannot read {where}: {error}; install fsspec and its package for this storage") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {where}: {type(error).__name__}; check the URL and its credentials") from None
    if list(sizes) == [root]:
        return [Part(root, where, _format(root, where, source), sizes[root], {}, filesystem)]

    folder = PurePath(root)
    while any(mark in str(folder) for mark in "*?[") and not all(PurePath(at).is_relative_to(folder) for at in sizes):
        folder = folder.parent
    inside = {path: PurePath(path).relative_to(folder) for path in sorted(sizes)}
    is_pattern = folder != PurePath(root)
    if not is_pattern and any(each.parent == PurePath("_delta_log") for each in inside.values()):
        return [Part(os.path.expanduser(path), where, "delta", 0, {}, None)]
    data = [path for path in inside if is_data(inside[path])]
    _refuse_logged_tables(inside.values(), [each for each in data if ".parquet" in each], filesystem, where)

    parts = []
    for path in [each for each in data if sizes[each]] or data[:1]:  # a writer's task without rows leaves no bytes
        name = f"{inside[path]} in {where}"
        parts.append(Part(path, name, _format(path, name, source), sizes[path], _partitions(inside[path]), filesystem))
    if not (parts or source.may_be_missing):
        raise InputError(f"cannot read {where}: no such file")
    if len({part.format for part in parts}) > 1:
        raise InputError(f"{where} holds files of several formats: pick one with a pattern such as *.parquet")
    return parts


def has_known_format(path: str) -> bool:
    return ending(path) in _FORMATS


def ending(path: str) -> str:
    """In lower case, and before that of any compression."""
    file = PurePath(path.partition("?")[0].lower() if "://" in path else path.lower())
    return PurePath(file.stem).suffix if file.suffix in COMPRESSED else file.suffix


def _refuse_logged_tables(found: Iterable[PurePath], data: list[str], filesystem: Any, where: str) -> None:
    """A log may be among the files that were found, or in a folder above them."""
    kinds = [kind for path in found for log, kind in _LOGS.items() if path.match(log)]
    paths = data[:1] + data[-1:] if filesystem else map(os.path.abspath, data)  # each look is a request there
    folders = {str(each) for path in paths for each in PurePath(path).parents if each.name and "=" not in each.name}
    for folder in folders:
        for log, kind in _LOGS.items():
            with suppress(OSError, ValueError):  # those above may be closed to us
                if (filesystem or glob).glob(f"{glob.escape(folder)}/{log}"):
                    kinds.append(kind)
    if kinds:
        raise InputError(f"{where} names files of a table in {kinds[0]} format, removed ones too: {_WAYS_IN[kinds[0]]}")


def _local_files(path: str) -> tuple[None, str, dict[str, int]]:
    root = os.path.expanduser(path)
    if os.path.isdir(root):
        found = [str(each) for each in Path(root).rglob("*")]
    else:
        found = [root] if os.path.exists(root) else glob.glob(root, recursive=True)
    return None, root, {each: os.path.getsize(each) for each in found if os.path.isfile(each)}


def _remote_files(source: FileSource) -> tuple[Any, str, dict[str, int]]:
    if hasattr(source.path, "fs"):
        filesystem, root = source.path.fs, source.path.path
    else:
        import fsspec

        filesystem, root = fsspec.url_to_fs(source.path, **source.storage_options)
    if filesystem.isfile(root):
        found = {root: {**filesystem.info(root), "type": "file"}}
    else:
        found = filesystem.glob(root, detail=True) if "*" in root else filesystem.find(root, detail=True)
    sizes = {path: details.get("size") for path, details in found.items() if details["type"] == "file"}
    return filesystem, root, {path: _UNKNOWN_SIZE if size is None else size for path, size in sizes.items()}


def _partitions(path: PurePath) -> dict[str, str | None]:
    pairs = [unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder]
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _format(path: str, name: str, source: FileSource) -> str:
    found = source.format or _FORMATS.get(ending(path))
    if found is None:
        raise InputError(f"{name} does not end in .csv, .tsv, .parquet, .json or .xlsx: rename it, or name its format")
    return "jsonl" if found == "json" else found
