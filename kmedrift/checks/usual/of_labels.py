"""The series of a column of labels, text or identifiers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kmedrift.checks.usual.of_numbers import Ordered
from kmedrift.checks.usual.panel import Cell, Panel
from kmedrift.checks.usual.rule import MIN_BREACH_ROWS, stabilised
from kmedrift.checks.usual.series import EITHER, FALLS, RISES, Account, Breaches, Cause, Series, Shares, Swings, always
from kmedrift.checks.usual.turnover import Turnover
from kmedrift.reference.profiles.cells import Facet
from kmedrift.reference.profiles.counting import SKETCH_SIZE, SPELLING_BITS
from kmedrift.tables.text import PLACEHOLDER, PLACEHOLDERS
from kmedrift.verdicts import Condition, Figures, FindingKind, Measure

NEVER_SEEN = "the percentage of its distinct values that are new,"
_TURNOVER = 0.35  # of recent periods: if more bring a new level, the set of levels is open
_REMEMBERED_PERIODS = 7  # against which a value is new
_REVERSIBLE = ("padded", "escaped")  # flaws that lose no information
_MAIN_LEVEL = 0.1  # of rows


def series_of_labels(panel: Panel, column: str) -> Iterator[Series]:
    """A closed set of levels is judged level by level. Other text is also judged by how it is spelt."""
    cells, counts = panel.counts(column, Facet.LEVEL)
    is_closed = _is_closed(panel, column, counts)
    yield from flaw_series(panel, column, is_closed=is_closed)
    if cells and (turnover := Turnover.of(panel, column)):
        yield turnover.series()
        yield from _shares(panel, column, Facet.SHAPE).breaches(family=column)
        return
    if cells:
        yield from _of_levels(panel, column, is_closed)
    if not is_closed:
        yield from _of_spelling(panel, column)
        yield from _never_seen(panel, column)
    commonest = replace(_shares(panel, column, Facet.COMMONEST), kind=FindingKind.VALUE, clarity=0.7)
    yield from replace(commonest, rows_of=lambda _: "one value", damaging=RISES).swings(side=RISES)
    words = replace(
        _shares(panel, column, Facet.WORD), kind=FindingKind.WORDS, rows_of="the word {!r}".format, clarity=0.5
    )
    yield from words.swings(least=0.015, unlisted=np.append(panel.unlisted(column, Facet.WORD)[:-1], 0), side=RISES)


def flaw_series(panel: Panel, column: str, facet: Facet = Facet.FLAW, *, is_closed: bool = False) -> Iterator[Series]:
    """In a closed set of levels, a placeholder that keeps coming up is a level like the others."""
    for flaw in replace(_shares(panel, column, facet), damaging=RISES, clarity=3).each():
        if is_closed and flaw.cells[0] == PLACEHOLDER and np.count_nonzero(flaw.counts[0, panel.sound(column)]) > 1:
            continue
        if flaw.cells[0] in _REVERSIBLE:
            flaw = replace(flaw, damaging=None)
        yield from flaw.swings(cause=Cause.FAULT, may_ramp=True, width=1 if flaw.is_rare else 1.2)
        yield from flaw.breaches()


def _shares(panel: Panel, column: str, facet: Facet) -> Shares:
    def rows_with(cell: Cell) -> Condition | str:
        if facet == Facet.CHARACTERS:
            named = {
                "A": "a capital",
                "a": "a small letter",
                "9": "a digit",
                " ": "a space",
                "é": "a non-ASCII character",
            }
            return f"values with {named.get(cell, repr(cell))}"
        return Condition(column, facet.value, equals=cell)

    return Shares(panel, column, *panel.counts(column, facet), panel.present(column), FindingKind.FORM, rows_with)


def _is_closed(panel: Panel, column: str, counts: np.ndarray) -> bool:
    if not len(counts) or panel.typical(panel.unlisted(column, Facet.LEVEL), column) > 0:
        return False
    held = counts[:, panel.sound(column)] > 0
    brings_new = (held & (np.cumsum(held, axis=1) == 1)).any(axis=0)[1:]
    return not len(brings_new) or bool(brings_new[len(brings_new) // 2 :].mean() < _TURNOVER)


def _of_levels(panel: Panel, column: str, is_closed: bool) -> Iterator[Series]:
    def rows_with(level: Cell) -> Condition | str:
        label = panel.label(column, level)
        return "one level" if label is None else Condition(column, equals=label)

    levels = replace(_shares(panel, column, Facet.LEVEL), kind=FindingKind.LEVELS, rows_of=rows_with)
    counts, present, sound = levels.counts, levels.among, panel.sound(column)
    hashes, unlisted = np.array(levels.cells), panel.unlisted(column, Facet.LEVEL)
    is_known = (counts[:, sound] > 0).sum(axis=1) >= min(2, sound.sum())

    def is_placeholder(at: int) -> bool:
        return (panel.label(column, levels.cells[at]) or "").strip().lower() in PLACEHOLDERS

    def tell(at: int) -> Account:
        """With the level that it is a twin of, or that it replaced."""
        account, label = levels.account(at, 2.0), panel.label(column, levels.cells[at])
        twins = np.flatnonzero(is_known & (hashes >> SPELLING_BITS == hashes[at] >> SPELLING_BITS))
        if not is_known[at] and len(twins):
            twin = panel.label(column, levels.cells[twins[0]])
            what = None if label and twin else "known levels in another spelling"
            figures = replace(account.figures, twin_of=twin, what=what)
            account = replace(account, figures=figures, clarity=4)
        return replace(account, is_damage=account.is_damage or is_placeholder(at))

    yield from levels.swings(least=0.01, unlisted=unlisted, shows_clumps=True)
    for at in np.flatnonzero(~is_known & (counts[:, -1] >= MIN_BREACH_ROWS)).tolist():
        if is_placeholder(at) and not unlisted[:-1].any():  # a new one, although the column may have others
            yield Breaches((column,), counts[at : at + 1], present, always(tell(at)))
    if is_closed:
        yield Breaches((column,), counts, present, tell, family=column, rarity=0, cause=Cause.BUSINESS)
        twins = np.flatnonzero(~is_known & np.isin(hashes >> SPELLING_BITS, hashes[is_known] >> SPELLING_BITS))
        if len(twins):
            together = counts[twins].sum(axis=0, keepdims=True)
            yield Breaches((column,), together, present, lambda _: tell(twins[counts[twins, -1].argmax()]))

    # However much a level's share swings, it is unusual for it to be gone if it never came near that.
    usual = counts[:, sound].sum(axis=1) / max(present[sound].sum(), 1)
    for at in np.flatnonzero(
        (np.maximum(counts[:, -1], unlisted[-1]) <= usual * present[-1] / 30) & (usual > 0.005)
    ).tolist():
        gone = replace(levels, cells=[levels.cells[at]], counts=counts[at : at + 1], clarity=3)
        yield from gone.swings(cause=Cause.FAULT, side=FALLS, width=0.65 if usual[at] > _MAIN_LEVEL else 1.2)


def _of_spelling(panel: Panel, column: str) -> Iterator[Series]:
    lengths = Ordered(panel, column, Facet.LENGTH)
    if lengths.is_known:
        # Identifiers that count up gain a digit now and then, so only shorter ones are a swing.
        tails = lengths.tails()
        shorter = (
            np.where([[low is None] for low, _ in tails.cells], tails.counts, tails.among - tails.counts)
            if tails.cells
            else tails.counts
        )
        cells = [(None, high if low is None else low) for low, high in tails.cells]
        yield from replace(tails, cells=cells, counts=shorter, damaging=RISES).swings(side=RISES, width=0.8)
        yield from lengths.outside(_far_in_length, *lengths.extremes()).breaches(family=column, cause=Cause.BUSINESS)
    for case in replace(_shares(panel, column, Facet.CASE), clarity=1.2).each():
        yield from case.swings(width=0.85)
        yield from case.breaches(family=column, cause=Cause.BUSINESS)
    for facet, clarity in (Facet.SHAPE, 1.3), (Facet.CHARACTERS, 0.9):
        shares, unlisted = replace(_shares(panel, column, facet), clarity=clarity), panel.unlisted(column, facet)
        yield from shares.swings(least=0.02, unlisted=unlisted, side=EITHER)
        if not unlisted[:-1].any():
            yield from shares.breaches(family=column)


def _far_in_length(largest: float, typical: float) -> float:
    return largest + abs(largest - typical) + (0.2 * largest + 1.5 if largest > 0 else 1)


def _never_seen(panel: Panel, column: str) -> Iterator[Swings]:
    """Among the distinct values with the smallest hashes, which are a random choice that all periods agree on."""
    sketches = [set(each.sketches.get(column, ())) for each in panel.profiles]
    sizes = np.array([len(each) for each in sketches], float)
    if not panel.typical(sizes, column) >= SKETCH_SIZE / 2:
        return
    used = np.flatnonzero(~panel.ignored([column]))
    earlier = ([sketches[each] for each in used[used < at][-_REMEMBERED_PERIODS:]] for at in range(len(sketches)))
    new = np.array(
        [len(own.difference(*known)) if known else np.nan for own, known in zip(sketches, earlier, strict=True)]
    )
    new = np.where(np.arange(len(new)) < 3, np.nan, new)

    def tell(_: int) -> Account:
        before, after = panel.typical(new / sizes.clip(1), column), float(new[-1] / sizes[-1])
        return Account(
            FindingKind.FORM,
            Figures(Measure.COUNT, round(100 * before), round(100 * after), what=NEVER_SEEN),
            clarity=0.4,
        )

    yield Swings((column,), *stabilised(new[None], sizes), tell, side=RISES)
