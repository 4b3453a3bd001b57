"""Faults that leave the distribution alone: repeated keys, a damaged identifier, and a batch that came before."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from kmedrift import sentences, wording
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.usual.of_labels import NEVER_SEEN
from kmedrift.reference.census import Census
from kmedrift.reference.precision import rounded_share
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.tables.aspects import DAY, wall_seconds
from kmedrift.tables.columns import Times, named_columns
from kmedrift.tables.hashing import cell_hashes
from kmedrift.tables.large import sample_of
from kmedrift.verdicts import Figures, Finding, FindingKind, Measure

_MIN_IDENTIFIERS = 20
_COME_BACK, _ROUNDED = 0.8, 0.95  # of the distinct values


def faults(
    inputs: Inputs, keys: set[tuple[str, ...]], settings: Settings, may_repeat: Callable[[], bool]
) -> Iterator[Finding]:
    """What is wrong with the batch whatever a test finds. It is counted on all rows, in a frame as in chunks."""
    batch, baseline, context = Census(inputs.batch, settings), inputs.baseline, inputs.context
    if baseline is not None:
        for name, field in inputs.aligned.schema.fields.items():
            is_column = not field.path and name in named_columns(sample_of(batch.table), "batch")
            if field.role is not Role.IDENTIFIER or not is_column:
                continue
            if (name,) not in keys:
                found = changed_identifier(batch, name, *baseline.distinct_shares(name, settings))
                yield from (each for each in found if settings.volume or each.kind is FindingKind.ROLE)
            yield from (*lost_precision(inputs, name), *never_seen(inputs, name))
    for key in sorted(keys):
        yield from repeated_keys(batch, key)
    if settings.volume:
        earlier = context.repeats or (
            baseline.repeated_period(batch, context.start, context.fingerprint) if baseline else None
        )
        yield from repeated_batch(None if earlier and may_repeat() else earlier)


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


def lost_precision(inputs: Inputs, name: str) -> Iterator[Finding]:
    share = rounded_share(named_columns(sample_of(inputs.batch), "batch")[name])
    if (share or 0) >= _ROUNDED and inputs.reference.has_last_digits(name):
        text = f"{name}: its values have lost their last digits, as in a floating-point number"
        yield Finding((name,), FindingKind.ROLE, None, None, text, is_damage=True)


def never_seen(inputs: Inputs, name: str) -> Iterator[Finding]:
    """Against a table of a few days, too few for the usual rule, that the batch follows within as many days.

    Of the distinct values of its last day, 80% came on earlier ones, and of the batch's a quarter as many did.
    """
    (before, after), baseline, history = inputs.aligned.values, inputs.reference, inputs.history
    if baseline.snapshot or name not in after or (history and history.count >= FEWEST_PERIODS):
        return
    for clock in (each for each in after if isinstance(after[each], Times) and isinstance(before.get(each), Times)):
        days, later = (wall_seconds(side[clock]) // DAY for side in (before, after))  # type: ignore[arg-type]
        first, last, start = np.fmin.reduce(days), np.fmax.reduce(days), np.fmin.reduce(later)
        if not 0 <= start - last <= last - first > 0:
            continue
        old, new = (pd.Series(cell_hashes(side[name])) for side in (before, after))
        known = ~before[name].missing()
        latest, new = old[known & (days == last)].drop_duplicates(), new[~after[name].missing()].drop_duplicates()
        usual, seen = latest.isin(old[known & (days < last)]).mean(), new.isin(old[known]).mean()
        if min(len(latest), len(new)) >= _MIN_IDENTIFIERS and usual >= _COME_BACK and seen < usual / 4:
            figures = Figures(Measure.COUNT, round(100 - 100 * usual), round(100 - 100 * seen), what=NEVER_SEEN)
            yield sentences.finding([name], FindingKind.FORM, figures)
        return
