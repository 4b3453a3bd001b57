"""What a result keeps of its tables: a bounded sample of the columns that its findings name, and those rows' keys."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Table, Times, Vectors, named_columns
from kmedrift.tables.fields import Field
from kmedrift.tables.forms import Plan
from kmedrift.tables.forms.timestamps import IN_WINDOW
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.tables.schema import Schema
from kmedrift.verdicts import Finding, FindingKind, Rule, Verdict

if TYPE_CHECKING:
    from kmedrift.explain.pictures import Pictures
    from kmedrift.explain.witness import Witness
    from kmedrift.reference.history import History
    from kmedrift.tables.alignment import Aligned

MAX_EXPLAINED = 8  # findings
_MAX_COLUMNS = 48  # of one finding
_ROWS = (2_000, 131_072)  # of a side
_CELLS = 500_000
_SCREENING_ROWS = 256
_PLAIN_TO_SEE = (FindingKind.NULLS, FindingKind.NEW_LEVEL)  # a predictor could only add the rows of its own fault
_NOT_ABOUT_ROWS = {
    FindingKind.MISFIT,
    FindingKind.CONDITIONAL,
    FindingKind.SCHEMA,
    FindingKind.ROLE,
    FindingKind.ROW_COUNT,
    FindingKind.REPEATED_KEYS,
    FindingKind.REPEATED_BATCH,
    FindingKind.KEYS,
    FindingKind.CHANGES,
    FindingKind.METRIC,
}


@dataclass(frozen=True)
class Subject:
    """A finding, its position in the result, and the columns that the view behind it read."""

    position: int
    finding: Finding
    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Taking the sample is all that a test pays. The witness and the pictures are made when first asked for."""

    subjects: tuple[Subject, ...]
    reference: Table
    batch: Table
    positions: np.ndarray  # of the sampled rows in the batch
    keys: pd.Index
    key_columns: tuple[str, ...]
    schema: Schema  # by which to read other rows
    plans: Mapping[str, Plan] = field(default_factory=dict)
    coding: Callable[[Table], Table] | None = None
    is_shuffled: bool = False  # whether the reference is the batch with its dependence removed

    def __getstate__(self) -> dict[str, object]:
        """Process pools return results. The fitted witness holds closures, which they cannot send."""
        return {name: value for name, value in vars(self).items() if name != "witness"}

    @property
    def like(self) -> pd.DataFrame:
        """The levels of the text columns, by which to read a file as the batch was read."""
        columns = {name: each.text if isinstance(each, Forms) else each for name, each in self.batch.items()}
        levels = {name: column for name, column in columns.items() if isinstance(column, Levels)}
        return pd.DataFrame({name: pd.Series(column.labels[:1000], dtype="string") for name, column in levels.items()})

    @cached_property
    def witness(self) -> Witness:
        from kmedrift.explain.witness import Witness

        return Witness.fit(self)

    @cached_property
    def pictures(self) -> Pictures:
        from kmedrift.explain.picturing import pictures_of

        return pictures_of(self)


def explained(
    result: Verdict, aligned: Aligned, batch: AnyTable, key: Sequence[str], history: History | None
) -> Verdict:
    """The result with its explanation, if any finding is about rows. `batch` is as it was given."""
    frame, subjects = sample_of(batch), _subjects(result, aligned.batch)
    if not subjects:
        return result
    names = _names(subjects, aligned.batch)
    rng = np.random.default_rng(result.seed)
    size = _sample_size(aligned.batch, names)
    if history is not None and result.rule is Rule.USUAL:
        tested = np.flatnonzero(history.labels >= 0)
        before = tested[_some_rows(len(tested), size, rng)]
    else:
        before = _some_rows(len(aligned.reference[names[0]]), size, rng)
    after = _some_rows(len(frame), size, rng)
    samples = _sample(aligned.reference, names, before), _sample(aligned.batch, names, after)
    if aligned.coding is not None:
        samples = aligned.coding(samples[0]), aligned.coding(samples[1])
    positions = after if frame is batch else frame.index.to_numpy()[after]
    keys = keys_of(frame, key, after)
    plans = {name: plan for name, plan in aligned.plans.items() if name in names}
    schema = aligned.schema.select([*names, *filter(None, (getattr(plan, "clock", None) for plan in plans.values()))])
    explanation = Explanation(subjects, *samples, positions, keys, tuple(key), schema, plans, coding=aligned.coding)
    return replace(result, explanation=explanation)


def explained_dependence(result: Verdict, x: Table, y: Table, frame: pd.DataFrame) -> Verdict:
    """The same for an independence test. Its reference is the batch with the rows of `y` shuffled."""
    table = x | y
    subjects = _subjects(result, table)
    if not subjects:
        return result
    names = _names(subjects, table)
    rng = np.random.default_rng(result.seed)
    rows = _some_rows(len(frame), _sample_size(table, names), rng)
    batch, shuffle = _sample(table, names, rows), rng.permutation(len(rows))
    reference = {name: column.take(shuffle) if name in y else column for name, column in batch.items()}
    schema = Schema({name: Field.of(name, table[name]) for name in names})
    explanation = Explanation(subjects, reference, batch, rows, keys_of(frame, (), rows), (), schema, is_shuffled=True)
    return replace(result, explanation=explanation)


def is_about_rows(finding: Finding) -> bool:
    return bool(finding.columns) and finding.kind not in _NOT_ABOUT_ROWS


def keys_of(frame: pd.DataFrame, key: Sequence[str], rows: np.ndarray) -> pd.Index:
    """The keys of some rows, sharing no memory with the frame: the `key` columns, or else the index."""
    if key and set(key) <= set(map(str, frame.columns)):
        columns = named_columns(frame, "batch")
        parts = [pd.Index(columns[name].array.take(rows), name=name) for name in key]
        return pd.MultiIndex.from_arrays(parts) if len(parts) > 1 else parts[0]
    keys = frame.index.take(rows)
    return keys.remove_unused_levels() if isinstance(keys, pd.MultiIndex) else keys


def as_days(times: Times) -> Numbers:
    return Numbers(np.asarray((times.values.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1)), wording.DATE)


def _subjects(result: Verdict, table: Table) -> tuple[Subject, ...]:
    about_rows = [
        (position, finding)
        for position, finding in enumerate(result.findings)
        if is_about_rows(finding) and set(finding.columns) <= set(table)
    ][:MAX_EXPLAINED]
    named = {kernel.columns[0]: kernel.columns for kernel in result.kernels if kernel.family == "residual"}

    def has_residual(finding: Finding) -> bool:
        """A fault that is told by its column alone may show in more rows against the columns that predict it."""
        is_alone = len(finding.columns) == 1 and finding.kind not in _PLAIN_TO_SEE and finding.columns[0] in named
        return finding.kind is FindingKind.RELATION or (
            is_alone and not isinstance(table[finding.columns[0]], Vectors | Forms)
        )

    targets = [finding.columns[0] for _, finding in about_rows if has_residual(finding)]
    predictors = _predictors(targets, table, named) if targets else {}

    def columns(finding: Finding) -> tuple[str, ...]:
        more = predictors[finding.columns[0]] if has_residual(finding) else []
        return tuple(dict.fromkeys([*finding.columns, *more]))[:_MAX_COLUMNS]

    return tuple(Subject(position, finding, columns(finding)) for position, finding in about_rows)


def _predictors(targets: list[str], table: Table, named: dict[str, tuple[str, ...]]) -> dict[str, list[str]]:
    """The columns that predict each target. In a wide table the few that a finding names do so poorly by themselves."""
    size = len(table[targets[0]])
    rows = _some_rows(size, _SCREENING_ROWS, np.random.default_rng(0))
    numbers = {name: column.values[rows] for name, column in table.items() if isinstance(column, Numbers)}
    values = np.array(list(numbers.values()), "float64").reshape(len(numbers), len(rows))
    ranks = np.nan_to_num(pd.DataFrame(values.T).rank(pct=True).to_numpy(), nan=0.5)
    ranks -= ranks.mean(axis=0)
    room = int(np.clip(_CELLS // size // len(targets), 4, _MAX_COLUMNS))

    def related(target: str) -> list[str]:
        """The numbers whose ranks differ most between the target's levels or tenths."""
        column = table[target]
        if not isinstance(column, Numbers | Levels):
            return []
        groups = column.codes[rows] if isinstance(column, Levels) else 10 * ranks[:, list(numbers).index(target)] // 1
        members = np.equal.outer(np.unique(groups), groups)
        between = (np.square(members @ ranks) / members.sum(axis=1)[:, None]).sum(axis=0)
        beyond_chance = between / (np.square(ranks).sum(axis=0) + 1e-9) - len(members) / len(rows)
        names = list(numbers)
        return [names[each] for each in np.argsort(-beyond_chance)[:room] if beyond_chance[each] > 0.1]

    return {target: [*named.get(target, ()), *related(target)] for target in targets}


def _names(subjects: Iterable[Subject], table: Table) -> list[str]:
    names: list[str] = []
    for subject in subjects:
        names += [*subject.columns, *(each.column for each in subject.finding.within if each.column in table)]
    return list(dict.fromkeys(names))


def _sample_size(table: Table, names: list[str]) -> int:
    width = sum(column.values.shape[1] if isinstance(column := table[name], Vectors) else 1 for name in names)
    return int(np.clip(_CELLS // width, *_ROWS))


def _some_rows(rows: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """One random row from each of many equal runs, which is far quicker than drawing without replacement."""
    size = min(rows, most)
    edges = np.arange(size + 1) * rows // size
    return edges[:-1] + (rng.random(size) * np.diff(edges)).astype(int)


def _sample(table: Table, names: list[str], rows: np.ndarray) -> Table:
    return {name: as_explained(table[name].take(rows)) for name in names}


def as_explained(column: Column) -> Column:
    """With no label that its rows lack. A witness scores rows of any day, so a time of day has no window."""
    if isinstance(column, Forms):
        parts = {aspect: part for aspect, part in column.parts.items() if aspect != IN_WINDOW}
        return replace(column, parts=parts, text=None if column.text is None else column.text.compacted())
    if isinstance(column, Levels) and len(column.labels) > len(column):
        return column.compacted()
    return as_days(column) if isinstance(column, Times) else column
