"""Which rows of a batch each finding is about. A picker takes any chunk of the batch, so every row is looked at."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from kmedrift.explain.sample import Explanation
from kmedrift.features.conditions import can_pick, meeting
from kmedrift.tables import aspects
from kmedrift.tables.aspects import Aspect
from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Table, Times, as_levels, named_columns, row_count
from kmedrift.tables.hashing import cell_hashes, combined_hashes
from kmedrift.tables.schema import Schema
from kmedrift.tables.text import tokens
from kmedrift.tables.words import WORD
from kmedrift.text import TOKEN_MARK
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, Measure

Picker = Callable[[pd.DataFrame], np.ndarray]

_REPEATS = (FindingKind.REPEATED_KEYS, FindingKind.DUPLICATES, FindingKind.ROLE)
_PLAIN_ASPECTS = (Aspect.LENGTH, Aspect.SHAPE, Aspect.CASE, Aspect.FLAW, Aspect.PRECISION, Aspect.LAG, WORD)
_SURE, _FAINT = 0.5, 0.1  # of the witness: such rows are 3 times, and 1.2 times, as common as in the reference


@dataclass(frozen=True, eq=False)
class Batch:
    """`sample` shows the columns, and `frames` goes over all the rows each time that it is called."""

    schema: Schema
    sample: pd.DataFrame
    frames: Callable[[], Iterable[pd.DataFrame]]
    clock: str | None = None


def plain_picker(finding: Finding, batch: Batch) -> Picker | None:
    """For a finding that says which rows it counts. It needs nothing of the reference."""
    if not all(map(batch.schema.fields.__contains__, finding.columns)):
        return None
    if finding.kind in _REPEATS:
        return _of_repeats(finding, batch)
    if finding.kind is FindingKind.SCHEMA:
        return _of_strays(finding.columns[0], batch)
    figures = finding.figures
    if figures and finding.kind is FindingKind.NULLS and figures.rows is None:
        first, *others = (Condition(name, is_null=True) for name in finding.columns)
        figures = replace(figures, rows=first, and_rows=tuple(others))
    shares = (
        [each for each in (figures, *figures.also) if each.measure is Measure.SHARE and each.rows] if figures else []
    )
    risen = [each for each in shares if (each.after or 0) > (each.before or 0)]
    # Where the rows that were the rule have become fewer, it is the others that are suspect.
    chosen = risen or [each for each in shares[:1] if (each.before or 0) > 0.5]
    conditions = [*finding.within, *(condition for each in chosen for condition in each.conditions)]
    is_whole_segment = finding.kind is FindingKind.SHIFT and finding.within
    if not (chosen or is_whole_segment) or not _can_tell(_read(batch, conditions, batch.sample[:1000]), conditions):
        return None

    def pick(frame: pd.DataFrame) -> np.ndarray:
        table = _read(batch, conditions, frame)
        sides = [_side(table, each, bool(risen)) for each in chosen]
        return _meeting(table, finding.within) & (np.any(sides, axis=0) if sides else True)

    return pick


def witness_picker(finding: Finding, explanation: Explanation | None) -> Picker | None:
    """The rows that its witness scores over 0.5 or, if the change is too slight for that, near its highest score."""
    subjects = explanation.subjects if explanation and finding.kind is not FindingKind.LOST_LEVEL else ()
    alike = [at for at, each in enumerate(subjects) if each.finding.columns[:1] == finding.columns[:1]]
    if explanation is None or not alike:
        return None
    position, witness = max(alike, key=lambda at: subjects[at].finding.kind is finding.kind), explanation.witness
    least = np.clip(0.8 * witness.by_finding(explanation.batch)[position].max(), _FAINT, _SURE)
    return lambda frame: witness.by_finding(witness.read(frame))[position] >= least


def _meeting(table: Table, conditions: Sequence[Condition]) -> np.ndarray:
    """A label that may not be quoted was stored as its token."""
    coded = [each for each in conditions if not each.aspect and str(each.equals).startswith(TOKEN_MARK)]
    rows = meeting(table, [each for each in conditions if each not in coded])
    for each in coded:
        levels = as_levels(table[each.column])
        rows &= levels.spread(
            (tokens(levels.labels) == each.equals) | np.asarray(levels.labels == each.equals, bool), False
        )
    return rows


def _side(table: Table, figures: Figures, has_risen: bool) -> np.ndarray:
    assert figures.rows is not None
    inside = _meeting(table, figures.conditions)
    return inside if has_risen else ~inside & ~table[figures.rows.column].missing()


def _read(batch: Batch, conditions: Sequence[Condition], frame: pd.DataFrame) -> Table:
    """The conditions' columns. One that is asked for an aspect is given by its aspects."""
    table = batch.schema.select(filter(None, [*(each.column for each in conditions), batch.clock])).read(frame)
    clock = table.get(batch.clock or "")
    by_form = {each.column for each in conditions if each.aspect} & set(table)
    return table | {name: _forms(table[name], clock if isinstance(clock, Times) else None) for name in by_form}


def _forms(column: Column, clock: Times | None) -> Forms:
    if isinstance(column, Times):
        return Forms(column.missing(), aspects.of_times(column, clock))
    if not isinstance(column, Numbers | Levels):
        return Forms(column.missing(), {})
    labels = as_levels(column)
    parts = aspects.of_text(labels) | (aspects.of_numeric_identifier(column) if isinstance(column, Numbers) else {})
    return Forms(column.missing(), parts, text=labels)


def _can_tell(table: Table, conditions: Sequence[Condition]) -> bool:
    """Some tests group an aspect's values as they fit them to the reference, and only their witness knows how."""

    def is_plain(condition: Condition) -> bool:
        column = table[condition.column]
        if not isinstance(column, Forms) or condition.aspect in (None, WORD, Aspect.SHAPE):
            return not isinstance(column, Times) or condition.is_null
        part = column.parts[str(condition.aspect)]
        return condition.equals in part.labels if isinstance(part, Levels) else not isinstance(condition.equals, str)

    known = all(each.aspect in (None, *_PLAIN_ASPECTS) for each in conditions)
    return known and can_pick(table, conditions) and all(map(is_plain, conditions))


def _of_repeats(finding: Finding, batch: Batch) -> Picker:
    """Every copy, since nothing says which is the right one. A key with a null repeats nothing."""
    hashed = partial(_hashes, batch.schema.select(finding.columns or batch.schema.fields), bool(finding.columns))
    hashes = np.concatenate([each[is_known] for each, is_known in map(hashed, batch.frames())])
    hashes.sort()
    repeated = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])

    def pick(frame: pd.DataFrame) -> np.ndarray:
        own, is_known = hashed(frame)
        return is_known & (repeated.searchsorted(own, "right") > repeated.searchsorted(own))

    return pick


def _hashes(schema: Schema, is_key: bool, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    table, is_known = schema.read(frame), np.ones(len(frame), bool)

    def of_columns() -> Iterator[np.ndarray]:
        for column in table.values():
            is_known[column.missing() & is_key] = False
            yield cell_hashes(column)

    return combined_hashes(of_columns(), row_count(table)), is_known


def _of_strays(name: str, batch: Batch) -> Picker | None:
    """Cells of another kind than the rest of their column, such as words among numbers."""
    if name not in named_columns(batch.sample, "batch"):
        return None
    schema = batch.schema.select([name])
    return lambda frame: schema.read(frame)[name].missing() & named_columns(frame, "batch")[name].notna().to_numpy()
