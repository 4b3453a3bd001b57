"""The steps of the pipeline that judge a batch by its profile, and what the row-level test adds to their findings."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property
from itertools import chain
from typing import Any

from kmedrift import wording
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.mmd.segments import placed
from kmedrift.checks.mmd.tolerances import Tolerated
from kmedrift.checks.usual.assessing import Assessment, Assessor
from kmedrift.checks.usual.metrics import metrics_of
from kmedrift.checks.usual.of_changes import Changes
from kmedrift.checks.usual.of_metrics import NamedMetric, beyond_bounds
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import LIMITS
from kmedrift.checks.usual.shapes import may_repeat
from kmedrift.reference.profiles.cells import Facet
from kmedrift.reference.profiles.named_metrics import metrics_in
from kmedrift.reference.profiles.profile import Past, Profile
from kmedrift.reference.profiles.profiling import Profiler
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.tables.alignment import BY_FORM
from kmedrift.tables.columns import Numbers, named_columns
from kmedrift.tables.large import sample_of
from kmedrift.tables.segments import segments_of
from kmedrift.tables.selection import parents_of
from kmedrift.verdicts import Finding, FindingKind, Measure, Metric

_TOO_SELDOM = "a segment in too few periods to be tested by itself"
_NEW_KEY_SHARE = 0.2
_WHOLE_COLUMN = (FindingKind.SHIFT, FindingKind.SPREAD)


@dataclass(frozen=True)
class Judgement:
    unusualness: float
    findings: Sequence[Finding]
    segments: int = 0
    skipped: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Profiled:
    """What a monitor does not hand over is worked out from the reference's periods, and only when it is asked for."""

    inputs: Inputs
    settings: Settings

    @cached_property
    def past(self) -> Sequence[Past]:
        inputs = self.inputs
        if inputs.context.past is not None:
            return inputs.context.past
        return inputs.baseline.past(inputs.aligned, self.settings) if inputs.baseline else []

    @cached_property
    def profile(self) -> Profile:
        inputs = self.inputs
        if (given := inputs.context.profile) is not None:
            kept = {key: each for key, each in given.figures.items() if self.settings.volume or key[1] != Facet.EXTENT}
            return replace(given, figures=kept)
        profiler = Profiler(inputs.aligned.schema, self.settings, self.past[-1].profile if self.past else None)
        return profiler.of_batch(inputs.batch, inputs.aligned.values[1], self._start)

    @cached_property
    def schema_findings(self) -> list[Finding]:
        """A new column is reported once. A lost one is damage, unless a new one may be the same by another name."""
        inputs = self.inputs
        known = next((each.profile.roles for each in reversed(inputs.context.past or ())), {})
        held, present = set(inputs.baseline.names if inputs.baseline else ()), set(map(str, inputs.batch.columns))
        changes = {each.columns[0]: each for each in inputs.aligned.schema_findings}
        lost, new = changes.keys() & held - present, changes.keys() & present - held
        found = [
            replace(each, is_damage=name in lost and len(lost) > len(new))
            for name, each in changes.items()
            if not (name in new and name in known)
        ]
        return [*found, *(self._new_keys(known) if known and inputs.context.profile else ())]

    def _new_keys(self, known: Collection[str]) -> Iterator[Finding]:
        """A key that many of a nested column's cells have gained. A rare one may merely have become less rare."""
        profile, held = self.profile, {parent for name in known for parent in parents_of(name)}
        new = {name for name in profile.roles if name not in known and not held.isdisjoint(parents_of(name))}
        for name in sorted(each for each in new if new.isdisjoint(parents_of(each))):
            share = 1 - profile.counts[name, Facet.NULL.value, ""] / profile.counted
            if share >= _NEW_KEY_SHARE:
                text = f"{name}: new in the batch, in {wording.percent(share)} of rows"
                yield Finding((name,), FindingKind.SCHEMA, None, None, text)

    @cached_property
    def roles(self) -> dict[str, Role]:
        """Of the columns that are judged. One that the periods show to move on with time has only its nulls judged."""
        aligned = self.inputs.aligned.roles
        return {
            name: role if aligned.get(name, role) is role else Role.CALENDAR
            for name, role in self.profile.roles.items()
            if name not in self._restructured
        }

    @cached_property
    def row_count(self) -> Assessment:
        assessor = Assessor({}, {}, self.settings.limit_scale, LIMITS)
        return assessor.of_row_count(self.counts) if self.settings.volume else Assessment()

    def judged(self) -> Judgement:
        """The batch as a whole and each of its segments. A fault in at most half of them is reported in those."""
        inputs, settings = self.inputs, self.settings
        units = {name: each.unit for name, each in inputs.aligned.values[1].items() if isinstance(each, Numbers)}
        tolerated = cache(lambda: Tolerated.of(inputs.aligned.reference, inputs.aligned.batch, settings.tolerances))
        excuses = (lambda finding: tolerated().excuses(finding)) if settings.tolerances else None
        assessor = Assessor(self.roles, units, settings.limit_scale, LIMITS, excuses, settings.formulas)
        whole = assessor.of_rows(self.panel)
        if not self.profile.segments:
            return Judgement(whole.unusualness, whole.findings)
        columns = named_columns(sample_of(inputs.batch), "batch")
        named = {each.key: each for each in segments_of(columns, settings.segments)}
        found = {named[key]: each for key, each in assessor.of_segments(self.past, self.panel.periods[-1])}
        tested = {segment: each for segment, each in found.items() if each is not None}
        skipped = {each.name: _TOO_SELDOM for each in found if each not in tested}
        findings = list(placed(whole.findings, {segment: each.findings for segment, each in tested.items()}))
        return Judgement(max(each.unusualness for each in [whole, *tested.values()]), findings, len(tested), skipped)

    def metrics(self) -> tuple[Metric, ...]:
        scale = self.settings.limit_scale
        named = (NamedMetric(self.panel, *each).charted(LIMITS, scale) for each in self.settings.formulas.items())
        return (*metrics_of(self.panel, self.counts, LIMITS, scale), *chain.from_iterable(named))

    def metric_findings(self) -> list[Finding]:
        """Of the fixed bounds. A column that has changed has a finding of its own."""
        formulas = {name: f for name, f in self.settings.formulas.items() if self._restructured.isdisjoint(f.columns)}
        if not formulas:
            return []
        inputs, given = self.inputs, self.inputs.context.profile
        measured = given.metrics if given else metrics_in(inputs.batch, inputs.aligned.schema, self.settings).get(0, {})
        return list(beyond_bounds(measured, formulas))

    def may_repeat(self) -> bool:
        occasion = self.inputs.context.occasion
        if occasion and occasion.allows_swings and Changes.of(self.panel):  # a snapshot, with nobody at work
            return True
        return may_repeat(self.panel, LIMITS, self.settings.limit_scale)

    @cached_property
    def panel(self) -> Panel:
        return Panel(self.past, Past(self.profile, self._start))

    @cached_property
    def counts(self) -> Panel:
        earlier, history = self.inputs.context.earlier_counts, self.inputs.history
        if history is not None and len(earlier) < FEWEST_PERIODS and self.inputs.context.past is None:
            earlier = [Past(Profile(round(rows)), start) for start, rows in history.sizes]
        return Panel(earlier, Past(Profile(len(self.inputs.batch)), self._start))

    @cached_property
    def _restructured(self) -> set[str]:
        return {name for each in self.schema_findings for name in each.columns}

    @property
    def _start(self) -> datetime | None:
        history = self.inputs.history
        return (history.start if history and history.cut else None) or self.inputs.context.start


def completed(
    findings: Sequence[Finding], row_level: Callable[[], Sequence[Finding]], settings: Settings
) -> list[Finding]:
    """With what the row-level test knows of each, and without those up to `max_effect`."""
    seen = row_level() if findings else ()
    told = list({_subject(each): each for each in (_told_best(finding, seen) for finding in findings[::-1])}.values())
    return [each for each in told[::-1] if (each.effect_size or math.inf) > (settings.max_effect or 0)]


def coverage(
    roles: Mapping[str, Role], left_out: Mapping[str, str], unvalued: Mapping[str, str], skipped: Mapping[str, str]
) -> dict[str, Any]:
    """A verdict's `covered` and `left_out`: a profile has the form of what a coded sample has only the nulls of."""
    ways = {
        name: "nulls" if role is Role.CALENDAR else "form" if name in unvalued else "value"
        for name, role in roles.items()
    }
    others = {name: why for name, why in left_out.items() if ways.get(name, "nulls") == "nulls"}
    by_form = {name: f"{unvalued[name]}{BY_FORM}" for name, way in ways.items() if way == "form"}
    return {"covered": dict(Counter(ways.values())), "left_out": {**others, **by_form, **skipped}}


def _told_best(finding: Finding, seen: Sequence[Finding]) -> Finding:
    """The row-level test can say in which segment a fault is, and by what factor a relation is off."""
    figures, is_relation = finding.figures, finding.kind is FindingKind.RELATION
    is_share = figures is not None and figures.measure is Measure.SHARE
    # Under the delta kernel, moving a share of the rows to another cell gives √2 times that share.
    size = math.sqrt(2) * abs((figures.after or 0) - (figures.before or 0)) if figures and is_share else None
    alike = [
        each
        for each in seen
        if not set(each.columns[:1]).isdisjoint(finding.columns if is_relation else finding.columns[:1])
        and (each.kind is FindingKind.NULLS) == (finding.kind is FindingKind.NULLS)
    ]
    for each in alike if not finding.within and finding.kind is not FindingKind.METRIC else ():
        is_located = bool(each.within) and each.kind is finding.kind
        is_off = each.kind is FindingKind.RELATION and (is_relation or bool(each.figures and each.figures.factor))
        if is_located or (is_off and finding.kind not in _WHOLE_COLUMN):
            marks = {name: getattr(finding, name) for name in ("unusualness", "is_breach", "is_damage", "is_slow")}
            marks["is_damage"] |= is_off and not is_relation
            return replace(each, columns=tuple(dict.fromkeys([*each.columns, *finding.columns])), **marks)
    if not alike:
        return replace(finding, effect_size=size)
    return replace(finding, pvalue=alike[0].pvalue, effect_size=alike[0].effect_size)


def _subject(finding: Finding) -> object:
    is_apart = finding.kind in (FindingKind.NULLS, FindingKind.METRIC) or not finding.columns
    return finding.columns[:1], finding.within, is_apart and finding.kind
