"""Faults that leave the distribution alone: repeated keys, a batch that came before, and too many rows or too few."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from kmedrift import wording
from kmedrift.checks.inputs import Inputs
from kmedrift.reference.census import Census
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.tables.columns import named_columns
from kmedrift.tables.large import sample_of
from kmedrift.verdicts import Figures, Finding, FindingKind, Measure

_SMALLEST_RATIO = 1.6  # holidays take a third of the rows; half a load and a doubled one are well beyond
_SPREADS = 4.5
_RECENT = 56
_MIN_IDENTIFIERS = 20


def faults(inputs: Inputs, keys: set[tuple[str, ...]], settings: Settings) -> Iterator[Finding]:
    """What is wrong with the batch whatever a test finds. It is counted on all rows, in a frame as in chunks."""
    batch, baseline, context, history = Census(inputs.batch, settings), inputs.baseline, inputs.context, inputs.history
    if baseline is not None:
        for name, field in inputs.aligned.schema.fields.items():
            is_column = not field.path and name in named_columns(sample_of(batch.table), "batch")
            if field.role is Role.IDENTIFIER and is_column and (name,) not in keys:
                found = changed_identifier(batch, name, *baseline.distinct_shares(name, settings))
                yield from (each for each in found if settings.volume or each.kind is FindingKind.ROLE)
    for key in sorted(keys):
        yield from repeated_keys(batch, key)
    if settings.volume:
        yield from repeated_batch(
            context.repeats or (baseline.repeated_period(batch, context.start) if baseline else None)
        )
        if history is None or len(context.earlier_counts) >= FEWEST_PERIODS:
            yield from unusual_row_count(batch.rows(), context.start, context.earlier_counts)
        else:
            yield from unusual_row_count(batch.rows(), history.start or context.start, history.sizes)


def repeated_keys(batch: Census, key: Sequence[str]) -> Iterator[Finding]:
    if key and set(key) <= set(map(str, batch.table.columns)) and (repeats := batch.repeats(key)):
        share = repeats / batch.rows()
        text = (
            f"{wording.listed(key, 5)}: {repeats:,} of the rows ({wording.percent(share)}) repeat an earlier row's key"
        )
        yield Finding(
            tuple(key), FindingKind.REPEATED_KEYS, None, None, text, figures=Figures(Measure.SHARE, after=share)
        )


def repeated_batch(earlier: str | None) -> Iterator[Finding]:
    if earlier is not None:
        text = f"the batch: it repeats an earlier one, {earlier}, row for row"
        yield Finding((), FindingKind.REPEATED_BATCH, None, None, text)


def changed_identifier(batch: Census, name: str, shares: Sequence[float], rows: Sequence[int]) -> Iterator[Finding]:
    """Against its distinct `shares` in periods of so many `rows`.

    It is no longer an identifier with under a tenth of the distinct values that any period had in as many rows. It
    repeats if 7 or more periods had no repeat, and over 1% of its values, and more than 3, now are.
    """
    if not shares or (present := batch.present(name)) < _MIN_IDENTIFIERS:
        return
    share = batch.distinct_share(name)
    if share * present < 0.1 * np.min(np.multiply(shares, np.minimum(rows, present))):
        distinct = round(share * present)
        text = f"{name}: was an identifier, but now has {wording.counted(distinct, 'value')} in {present:,} rows"
        yield Finding((name,), FindingKind.ROLE, None, None, text, figures=Figures(Measure.COUNT, after=distinct))
    elif len(shares) >= FEWEST_PERIODS and min(shares) == 1 and (1 - share) * present > max(3, 0.01 * present):
        repeated = (1 - share) * present / batch.rows()
        text = f"{name}: {wording.percent(repeated)} of the rows repeat an earlier row's value, and none did before"
        yield Finding((name,), FindingKind.REPEATED_KEYS, None, None, text, figures=Figures(Measure.SHARE, 0, repeated))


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
        figures = Figures(Measure.COUNT, float(usual), rows, float(rows / usual))
        yield Finding((), FindingKind.ROW_COUNT, None, None, text, figures=figures)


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
