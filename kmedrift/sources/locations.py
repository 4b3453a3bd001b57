"""Finding and opening the files that a path names, on disk or through fsspec."""

from __future__ import annotations

import glob
import lzma
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from kmedrift.errors import InputError
from kmedrift.sources.definitions import FileSource

LONGEST_LINE = 1 << 24  # bytes of a text file, and so of a cell in one

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "csv"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}
_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_COMPRESSED = (*_ARROW_CODECS, ".xz", ".zip")


@dataclass(frozen=True)
class Part:
    """One file of a source. `partitions` holds the `key=value` folders between the source's path and the file."""

    path: str
    name: str
    format: str
    partitions: dict[str, str | None]
    filesystem: Any  # fsspec's, or None for the local disk

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """The file's bytes, decompressed."""
        suffix = PurePath(self.path).suffix.lower()
        with ExitStack() as stack:
            file = self.filesystem.open(self.path) if self.filesystem else pa.OSFile(os.fsencode(self.path))
            stack.enter_context(file)
            if suffix == ".xz":
                file = stack.enter_context(lzma.open(file))
            elif suffix == ".zip":
                file = stack.enter_context(self._only_member(zipfile.ZipFile(file)))
            yield stack.enter_context(pa.input_stream(file, compression=_ARROW_CODECS.get(suffix)))

    def _only_member(self, archive: zipfile.ZipFile) -> Any:
        members = [each for each in archive.infolist() if not each.is_dir() and _is_data(PurePath(each.filename))]
        if len(members) != 1:
            raise InputError(f"{self.name} holds {len(members)} files: unpack it and give the folder or one file")
        return archive.open(members[0])


def line_too_long(part: Part) -> InputError:
    limit = f"the limit of {LONGEST_LINE >> 20} MB"
    return InputError(f"{part.name} has a row beyond {limit}, or a quote that is never closed")


def find_parts(source: FileSource) -> list[Part]:
    where = source.describe()
    try:
        filesystem, root, paths = _remote_files(source) if "://" in str(source.path) else _local_files(str(source.path))
    except ImportError as error:
        raise InputError(f"cannot read {where}: {error}; install fsspec and its package for this storage") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {where}: {type(error).__name__}; check the URL and its credentials") from None
    if paths == [root]:
        return [Part(root, where, _format(root, where, source), {}, filesystem)]

    parts = []
    folder = PurePath(root)
    while any(mark in str(folder) for mark in "*?[") and not all(
        PurePath(path).is_relative_to(folder) for path in paths
    ):
        folder = folder.parent
    for path in sorted(paths):
        inside = PurePath(path).relative_to(folder)
        if _is_data(inside):
            name = f"{inside} in {where}"
            parts.append(Part(path, name, _format(path, name, source), _partitions(inside), filesystem))
    if not parts:
        raise InputError(f"cannot read {where}: no such file")
    if len({part.format for part in parts}) > 1:
        raise InputError(f"{where} holds files of several formats: pick one with a pattern such as *.parquet")
    return parts


def _local_files(path: str) -> tuple[None, str, list[str]]:
    root = os.path.expanduser(path)
    if os.path.isdir(root):
        found = [str(each) for each in Path(root).rglob("*")]
    else:
        found = [root] if os.path.exists(root) else glob.glob(root, recursive=True)
    return None, root, [each for each in found if os.path.isfile(each)]


def _remote_files(source: FileSource) -> tuple[Any, str, list[str]]:
    if hasattr(source.path, "fs"):
        filesystem, root = source.path.fs, source.path.path
    else:
        import fsspec

        filesystem, root = fsspec.url_to_fs(source.path, **source.storage_options)
    if filesystem.isfile(root):
        return filesystem, root, [root]
    found = filesystem.glob(root, detail=True) if "*" in root else filesystem.find(root, detail=True)
    return filesystem, root, [path for path, details in found.items() if details["type"] == "file"]


def _is_data(path: PurePath) -> bool:
    """Writers leave markers and checksums, such as _SUCCESS and .part-0.crc, beside the data."""
    return not any(name.startswith((".", "_")) and "=" not in name for name in path.parts)


def _partitions(path: PurePath) -> dict[str, str | None]:
    pairs = [unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder]
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _format(path: str, name: str, source: FileSource) -> str:
    file = PurePath(path.partition("?")[0].lower() if "://" in path else path.lower())
    suffix = PurePath(file.stem).suffix if file.suffix in _COMPRESSED else file.suffix
    found = source.format or _FORMATS.get(suffix)
    if found is None:
        raise InputError(f"{name} does not end in .csv, .tsv, .parquet or .jsonl: rename it, or name its format")
    return found
