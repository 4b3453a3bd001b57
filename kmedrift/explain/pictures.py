"""What a report draws, as counts in bins: all that a store keeps for it."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict, dataclass, replace


@dataclass(frozen=True)
class Axis:
    """Cell i spans i to i + 1. A tick is a position and its text; an axis of levels has one in each cell's middle."""

    name: str
    size: int
    ticks: list[tuple[float, str]]
    is_ordered: bool
    is_log: bool = False


@dataclass(frozen=True)
class Picture:
    """Each side's rows in the cells of one or two axes, the first varying slowest, and each cell's mean witness."""

    finding: int | None  # its position in the result; None for the witness of all findings
    axes: list[Axis]
    rows: tuple[int, int]
    reference: list[int]
    batch: list[int]
    witness: list[float]
    segment: str | None = None


@dataclass(frozen=True)
class Example:
    """A row that herding picked."""

    position: int  # in the batch, from 0
    witness: float
    finding: int
    key: str | None = None


@dataclass(frozen=True)
class Pictures:
    pictures: list[Picture]
    examples: list[Example]
    sides: tuple[str, str] = ("reference", "batch")
    key_name: str | None = None

    def of(self, finding: int | None) -> Picture | None:
        return next((picture for picture in self.pictures if picture.finding == finding), None)

    def to_bytes(self) -> bytes:
        """Without the keys: an identifier never enters a store."""
        keyless = replace(self, examples=[replace(each, key=None) for each in self.examples], key_name=None)
        return zlib.compress(json.dumps(asdict(keyless), allow_nan=False).encode())

    @classmethod
    def from_bytes(cls, content: bytes) -> Pictures:
        from pydantic import TypeAdapter

        return TypeAdapter(cls).validate_json(zlib.decompress(content))
