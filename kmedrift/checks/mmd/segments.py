"""Whether a fault is reported in the segments that show it, or as the whole table's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kmedrift import sentences
from kmedrift.tables.segments import Segment
from kmedrift.verdicts import Finding, FindingKind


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


def _weakness(finding: Finding) -> tuple[float, float, float]:
    return -(finding.unusualness or 0), finding.pvalue or 1, -(finding.effect_size or 0)
