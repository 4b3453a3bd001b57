"""One file of a source: its bytes, decompressed, and its errors."""

from __future__ import annotations

import codecs
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from kmedrift.errors import ConfigurationError, InputError, KmedriftError

BLOCK_BYTES = 16 << 20
MAX_ROW_BYTES = 16 << 20  # of a text file, and so of a cell in one
MAX_EXPANSION, ANY_EXPANSION_BYTES = 200, 128 << 20  # tables shrink 5 to 30 times

_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = (*_ARROW_CODECS, ".xz", ".zip")
_UNREADABLE = (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class Part:
    """`partitions` holds the `key=value` folders between the source's path and the file."""

    path: str
    name: str
    format: str
    size: int
    partitions: dict[str, str | None]
    filesystem: Any  # fsspec's, or None for the local disk

    def open(self) -> Any:
        """The bytes as they are stored."""
        return self.filesystem.open(self.path) if self.filesystem else pa.OSFile(os.fsencode(self.path))

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """The bytes, decompressed."""
        suffix, total = PurePath(self.path).suffix.lower(), 0
        with ExitStack() as stack:
            file = stack.enter_context(self.open())
            if suffix == ".xz":
                file = stack.enter_context(lzma.open(file))
            elif suffix == ".zip":
                file = stack.enter_context(self._only_member(zipfile.ZipFile(file)))
            elif suffix in _ARROW_CODECS:
                file = stack.enter_context(pa.input_stream(file, compression=_ARROW_CODECS[suffix]))
            while block := file.read(min(size or BLOCK_BYTES, BLOCK_BYTES)):
                total += len(block)
                if suffix in COMPRESSED:
                    self.refuse_expansion(total)
                yield block

    def text(self, encoding: str, size: int | None = None) -> Iterator[bytes]:
        """The blocks in UTF-8, without a byte-order mark. They may end inside a character."""
        try:
            codec = codecs.lookup(encoding)
        except LookupError:
            raise ConfigurationError(f"there is no encoding named {encoding!r}") from None
        blocks = self.blocks(size)
        if codec.name != "utf-8":
            blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
        yield next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        yield from blocks

    def refuse_expansion(self, unpacked: int) -> None:
        if unpacked > max(ANY_EXPANSION_BYTES, MAX_EXPANSION * self.size):
            limit = f"the limit of {MAX_EXPANSION} times its size"
            raise InputError(f"{self.name} unpacks beyond {limit}: if it is a table, unpack it first")

    @contextmanager
    def reading(self, encoding: str) -> Iterator[None]:
        """A parser's own message is left out, as it may quote a cell."""
        try:
            yield
        except KmedriftError:
            raise
        except (UnicodeError, *_UNREADABLE) as error:
            if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                cause = f"it is not {encoding} text; name its encoding, such as cp1252 or utf-16"
                raise InputError(f"cannot read {self.name}: {cause}") from None
            if isinstance(error, OSError) and error.errno:
                raise InputError(f"cannot read {self.name}: {error.strerror}") from None
            raise self.corrupt() from None

    def corrupt(self, detail: str = "") -> InputError:
        return InputError(f"cannot read {self.name}: it is cut short, corrupt or not {self.format}{detail}")

    def _only_member(self, archive: zipfile.ZipFile) -> Any:
        members = [each for each in archive.infolist() if not each.is_dir() and is_data(PurePath(each.filename))]
        if len(members) != 1:
            raise InputError(f"{self.name} holds {len(members)} files: unpack it and give the folder or one file")
        return archive.open(members[0])


def marking_last(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    blocks = iter(blocks)
    block = next(blocks, b"")
    for following in blocks:
        yield block, False
        block = following
    yield block, True


def is_data(path: PurePath) -> bool:
    """Writers leave markers, checksums and locks beside the data: _SUCCESS, .part-0.crc, day=1_$folder$, ~$a.xlsx."""
    is_hidden = any(name.startswith((".", "_", "~$")) and "=" not in name for name in path.parts)
    return not is_hidden and not path.name.endswith("_$folder$")
