"""Testing each segment by itself, with one level for all of them and the whole table together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift import sentences, wording
from kmedrift.errors import InputError
from kmedrift.tables.columns import Levels, as_levels, read_column, stack
from kmedrift.verdicts import Condition, Finding, FindingKind

MAX_SEGMENTS = 250


@dataclass(frozen=True, eq=False)
class Segment:
    conditions: tuple[Condition, ...]
    reference_rows: np.ndarray
    batch_rows: np.ndarray

    @property
    def name(self) -> str:
        return sentences.segment(self.conditions) or ""


def segments_of(
    reference: Mapping[str, pd.Series], batch: Mapping[str, pd.Series], columns: Sequence[str]
) -> list[Segment]:
    """One for each combination of the columns' values in the batch."""
    if not columns or any(name not in side for name in columns for side in (reference, batch)):
        return []
    pooled = [as_levels(stack([as_levels(read_column(side[name])) for side in (reference, batch)])) for name in columns]
    split = len(reference[columns[0]])
    codes = np.zeros(len(pooled[0]), int)
    for column in pooled:
        codes = pd.factorize(codes * (len(column.labels) + 1) + column.codes + 1, sort=True)[0]
    present, firsts = np.unique(codes[split:], return_index=True)
    if len(present) > MAX_SEGMENTS:
        raise InputError(
            f"{wording.listed(columns)} would make {len(present):,} segments, and the limit is {MAX_SEGMENTS}"
        )
    return [
        Segment(
            tuple(_condition(name, column, split + first) for name, column in zip(columns, pooled, strict=True)),
            np.flatnonzero(codes[:split] == code),
            np.flatnonzero(codes[split:] == code),
        )
        for code, first in zip(present, firsts, strict=True)
    ]


def _condition(name: str, column: Levels, row: int) -> Condition:
    code = column.codes[row]
    return Condition(name, is_null=True) if code < 0 else Condition(name, equals=column.labels[code])


def placed(overall: Sequence[Finding], by_segment: Mapping[Segment, Sequence[Finding]]) -> Iterator[Finding]:
    """Each fault once: in its segments if it is in at most half of them, and otherwise as the whole table's."""

    def subject(finding: Finding) -> tuple[tuple[str, ...], bool]:
        return finding.columns[:1], finding.kind is FindingKind.NULLS

    local: dict[tuple[tuple[str, ...], bool], list[Finding]] = {}
    for segment, findings in by_segment.items():
        for finding in findings:
            local.setdefault(subject(finding), []).append(sentences.inside(finding, segment.conditions))
    for finding in overall:
        own = local.pop(subject(finding), [])
        is_local = 0 < len({each.within for each in own}) <= len(by_segment) / 2
        yield from sorted(own, key=_weakness) if is_local else [finding]
    yield from sorted((each for findings in local.values() for each in findings), key=_weakness)


def _weakness(finding: Finding) -> tuple[float, float]:
    return finding.pvalue or 1, -(finding.effect_size or 0)
