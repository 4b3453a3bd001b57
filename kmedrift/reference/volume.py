"""Faults that leave the distribution alone: too many or too few rows, repeated keys, and a batch that came before."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.settings import FEWEST_PERIODS, Settings
from kmedrift.tables.alignment import VALUES_TESTED
from kmedrift.tables.columns import Column, named_columns, read_column
from kmedrift.tables.hashing import MIX, cell_hashes, combined_hashes
from kmedrift.tables.roles import infer_role, natural_form
from kmedrift.verdicts import Figures, Finding, FindingKind, Measure

_SMALLEST_RATIO = 1.6  # holidays take a third of the rows; half a load and a doubled one are well beyond
_SPREADS = 4.5
_RECENT = 56


@dataclass(frozen=True)
class Content:
    """What tells one batch from another: the rows of these columns, and perhaps their order.

    Where the values alone tell the rows apart, identifiers and timestamps are ignored: a reload stamps them afresh.
    Where nothing does, two honest batches could hold the same rows, so their order counts too.
    """

    names: list[str]
    is_ordered: bool

    @classmethod
    def of(cls, frame: pd.DataFrame, settings: Settings, weight: float = 1) -> tuple[Content, np.ndarray]:
        """Also gives the frame's row hashes. If it is a sample, each row stands for `weight` rows."""
        columns = {name: read_column(series) for name, series in sorted(named_columns(frame, "batch").items())}
        roles = {
            name: settings.roles.get(name)
            or infer_role(name, natural_form(column.take(slice(2000))), None, {}, (weight, weight)).role
            for name, column in columns.items()
        }
        stamps = {settings.time_column, settings.group, *settings.exclude}
        values = [name for name, role in roles.items() if role in VALUES_TESTED and name not in stamps]
        for names in values, list(columns):
            rows = combined_hashes((cell_hashes(columns[name]) for name in names), len(frame))
            if len(frame) >= 20 and np.count_nonzero(np.diff(np.sort(rows))) >= 0.95 * (len(frame) - 1):
                return cls(names, is_ordered=False), rows
        return cls(names, is_ordered=True), rows

    def row_hashes(self, frame: pd.DataFrame) -> np.ndarray:
        return combined_hashes((cell_hashes(read_column(frame[name])) for name in self.names), len(frame))

    def terms(self, hashes: np.ndarray, start: int = 0) -> np.ndarray:
        """Three numbers for each row from `start` on. Their sums, which add up over chunks, make the digest."""
        if self.is_ordered:
            hashes = hashes + np.arange(start, start + len(hashes), dtype="uint64") * MIX
        return np.stack([np.ones_like(hashes), pd.util.hash_array(hashes), pd.util.hash_array(~hashes)])


def fingerprint(frame: pd.DataFrame, settings: Settings) -> str:
    """A digest of the rows, whatever their order and dtypes."""
    content, hashes = Content.of(frame, settings)
    return digest(content.terms(hashes).sum(axis=1))


def digest(sums: np.ndarray) -> str:
    return hashlib.sha256(sums.tobytes()).hexdigest()[:32]


def distinct_share(column: Column) -> float:
    """How many different values there are for each cell that is not null."""
    cells = cell_hashes(column)[~column.missing()]
    return len(pd.unique(cells)) / len(cells) if len(cells) else 1.0


def repeated_batch(earlier: str) -> Finding:
    return Finding(
        (), FindingKind.REPEATED_BATCH, None, None, f"the batch: it repeats an earlier one, {earlier}, row for row"
    )


def repeated_keys(batch: Mapping[str, pd.Series], key: Sequence[str]) -> Iterator[Finding]:
    """A row with a null in its key repeats nothing, as in SQL."""
    if not key or any(name not in batch for name in key):
        return
    columns = [read_column(batch[name]) for name in key]
    complete = ~np.any([column.missing() for column in columns], axis=0)
    cells = pd.DataFrame({position: pd.factorize(_exact(batch[name]))[0] for position, name in enumerate(key)})
    if repeats := int(cells[complete].duplicated().sum()):
        yield repeated_rows(key, repeats, len(complete))


def repeated_rows(key: Sequence[str], repeats: int, rows: int) -> Finding:
    share = wording.percent(repeats / rows)
    text = f"{wording.listed(key, 5)}: {repeats:,} of the rows ({share}) repeat an earlier row's key"
    return Finding(tuple(key), FindingKind.REPEATED_KEYS, None, None, text)


def changed_identifier(
    name: str, present: int, share: float, shares: Sequence[float], rows: Sequence[int]
) -> Iterator[Finding]:
    """Against its `distinct_share` in periods of so many rows: an identifier that repeats, or no longer is one."""
    if present < 20 or not shares:
        return
    if share * present < 0.1 * np.min(np.multiply(shares, np.minimum(rows, present))):
        distinct = round(share * present)
        text = f"{name}: was an identifier, but now has {distinct:,} value{'s' * (distinct > 1)} in {present:,} rows"
        yield Finding((name,), FindingKind.ROLE, None, None, text)
    elif len(shares) >= FEWEST_PERIODS and min(shares) == 1 and (1 - share) * present > max(3, 0.01 * present):
        text = f"{name}: {wording.percent(1 - share)} of its values are repeats, and none were before"
        yield Finding((name,), FindingKind.REPEATED_KEYS, None, None, text)


def unusual_row_count(
    rows: int, start: datetime | None, earlier: Sequence[tuple[datetime | None, float]]
) -> Iterator[Finding]:
    """Against the earlier batches, oldest first. Only those of its weekday or hour count, if they predict better."""
    counts = np.log([count for _, count in earlier if count > 0])
    starts = [each for each, count in earlier if count > 0]
    if len(counts) < FEWEST_PERIODS:
        return
    peers, errors = min(_forecasts(counts, starts, start), key=lambda each: np.mean(np.sort(np.abs(each[1]))[:-1]))
    expected, errors = np.median(peers), np.sort(np.abs(errors))
    # The largest error may be a bad load itself. Chance alone moves small counts a lot.
    spread = max(1.25 * errors[:-1].mean() * (1 + 4 / len(errors)), np.exp(-expected / 2))
    limit = max(np.log(_SMALLEST_RATIO), _SPREADS * min(spread, max(errors[-2] / 2, np.exp(-expected / 2))))
    if abs(np.log(rows) - expected) > limit:
        usual = np.exp(expected)
        text = f"the row count: {rows:,} rows, {wording.number(rows / usual, 1)} times the usual {usual:,.0f}"
        yield Finding((), FindingKind.ROW_COUNT, None, None, text, figures=Figures(Measure.COUNT, float(usual), rows))


def _forecasts(
    counts: np.ndarray, starts: list[datetime | None], start: datetime | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each cycle that there may be: the batch's peers, and how far each earlier batch was from its own peers."""
    cycles: list[Callable[[Any], int]] = [lambda moment: 0]
    if start is not None and None not in starts:
        cycles += [
            lambda moment: moment.weekday() >= 5,
            lambda moment: moment.weekday(),
            lambda moment: moment.hour,
            lambda moment: moment.hour + 24 * (moment.weekday() >= 5),
        ]
    for cycle in cycles:
        phases = np.array([cycle(each) for each in starts])
        recent = np.arange(len(counts))[-_RECENT:]
        apart = np.where(phases[recent, None] == phases, np.abs(recent[:, None] - np.arange(len(counts))), np.inf)
        nearest = np.argsort(apart, axis=1, kind="stable")[:, 1:4]
        found = np.isfinite(np.take_along_axis(apart, nearest, axis=1))
        medians = np.median(counts[np.where(found, nearest, nearest[:, :1])], axis=1)
        errors = (counts[recent] - medians)[found[:, 0]]
        peers = counts[phases == cycle(start)][-3:]
        if len(peers) and len(errors) >= 0.8 * len(recent):
            yield peers, errors


def _exact(series: pd.Series) -> pd.Series | np.ndarray:
    """Integers as they are, since floats would merge large ones. Other cells as they can be hashed."""
    return series if getattr(series.dtype, "kind", "O") in "iu" else cell_hashes(read_column(series))
