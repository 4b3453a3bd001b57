"""For each finding, the reference against the batch in the form that suits it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from kmedrift import wording
from kmedrift.explain.axes import MAX_LEVELS, Binning, binning_of, level_axis, number_binning
from kmedrift.explain.pictures import Example, Picture, Pictures
from kmedrift.explain.sample import Explanation
from kmedrift.explain.witness import FindingWitness, combined, standing_for_drift
from kmedrift.features.conditions import meeting, part_of
from kmedrift.features.views.base import Binned
from kmedrift.tables.columns import Forms, Numbers, Table, Vectors, row_count, take
from kmedrift.text import printable
from kmedrift.verdicts import FindingKind

EXAMPLES = 6
_HISTOGRAM_BINS = 48
_MAX_GRID_BINS = 36
_LONGEST_KEY = 120


def pictures_of(explanation: Explanation) -> Pictures:
    witness, samples = explanation.witness, [explanation.reference, explanation.batch]
    scores = [witness.by_finding(sample) for sample in samples]
    overall = [combined(side) for side in scores]
    pictures = [
        _picture(part, samples, [side[position] for side in scores]) for position, part in enumerate(witness.parts)
    ]
    pictures.append(_counted(None, [_of_scores("witness score", overall)], overall))
    rows = standing_for_drift(explanation.batch, scores[1], EXAMPLES)
    examples = [
        Example(
            int(explanation.positions[row]),
            float(overall[1][row]),
            witness.parts[scores[1][:, row].argmax()].subject.position,
            printable(", ".join(map(str, key)) if isinstance(key, tuple) else key)[:_LONGEST_KEY],
        )
        for row, key in zip(rows, explanation.keys[rows].tolist(), strict=True)
    ]
    examples.sort(key=lambda example: (example.finding, -example.witness))
    names = ", ".join(printable(name) for name in explanation.keys.names if name is not None)
    is_position = not names and np.array_equal(explanation.keys[rows].to_numpy(), explanation.positions[rows])
    sides = ("if independent", "observed") if explanation.is_shuffled else ("reference", "batch")
    return Pictures(pictures, examples, sides, None if is_position else names or "index")


def _picture(part: FindingWitness, samples: list[Table], scores: list[np.ndarray]) -> Picture:
    finding, position, segment = part.subject.finding, part.subject.position, None
    inside = [np.flatnonzero(meeting(sample, part.within)) for sample in samples]
    if all(map(len, inside)) and len(inside[1]) < len(scores[1]):
        samples, segment = [take(*each) for each in zip(samples, inside, strict=True)], finding.segment
        scores = [side[rows] for side, rows in zip(scores, inside, strict=True)]
    if finding.kind is FindingKind.NULLS:
        nulls = {name: [sample[name].missing().sum() for sample in samples] for name in finding.columns[:MAX_LEVELS]}
        return _of_counts(position, "nulls in", nulls, samples, segment)

    told = (finding.figures, *finding.figures.also) if finding.figures else ()
    conditions = [each for figures in told for each in figures.conditions]

    if finding.kind is FindingKind.WORDS and conditions:
        words = {str(each.equals): [meeting(sample, [each]).sum() for sample in samples] for each in conditions}
        return _of_counts(position, f"words in {finding.columns[0]}", words, samples, segment)

    def of_column(name: str, size: int) -> Binning:
        named = [each.equals for each in conditions if each.column == name and isinstance(each.equals, str)]
        aspect = (told[0].rows or told[0]).aspect if told and isinstance(samples[0][name], Forms) else None
        sides = [part_of(sample, name, aspect) or sample[name] for sample in samples]
        if isinstance(sides[0], Forms):
            return _of_scores(f"witness score of {name}", scores)
        return binning_of(f"{name}: {aspect}" if aspect else name, sides, size, named, is_private=not aspect)

    names, lens, is_relation = finding.columns, part.lens, finding.kind is FindingKind.RELATION
    if told and told[0].and_rows:
        names = tuple(dict.fromkeys(each.column for each in told[0].conditions))
    size = int(np.clip(np.sqrt(min(map(len, scores))), 10, _MAX_GRID_BINS))
    if any(isinstance(samples[0][name], Vectors) for name in names) or (len(names) > 2 and not is_relation):
        binnings = [_of_scores(f"witness score of {wording.listed(names)}", scores)]
    elif len(names) == 1:
        binnings = [of_column(names[0], min(size + 12, _HISTOGRAM_BINS))]
    elif isinstance(lens, Binned) and lens.implied and len(lens.predictors) + (not _is_number(samples, names[1])) > 1:
        implied = f"{names[0]} as implied by {wording.listed(lens.predictors, 2)}"
        values, unit = (
            [lens.implied(part.encode(sample)) for sample in samples],
            getattr(samples[0][names[0]], "unit", None),
        )
        binnings = [number_binning(implied, values, size, unit=unit), of_column(names[0], size)]
    else:
        binnings = [of_column(name, size) for name in names[:2]][:: -1 if is_relation else 1]
    return _counted(position, binnings, scores, segment)


def _is_number(samples: list[Table], name: str) -> bool:
    return isinstance(samples[0][name], Numbers)


def _of_scores(name: str, scores: list[np.ndarray]) -> Binning:
    # The highest scores are the point of this picture, however few rows have them.
    span = min(-0.01, *(side.min() for side in scores)), max(0.01, *(side.max() for side in scores))
    return number_binning(name, scores, _HISTOGRAM_BINS, span=span)


def _of_counts(
    position: int, title: str, counts: Mapping[str, list[int]], samples: list[Table], segment: str | None
) -> Picture:
    rows = row_count(samples[0]), row_count(samples[1])
    before, after = np.array(list(counts.values())).T
    shares = before / rows[0], after / rows[1]
    witness = (shares[1] - shares[0]) / np.maximum(shares[0] + shares[1], 1e-12)
    axis = level_axis(title, list(map(wording.short, counts)))
    return Picture(position, [axis], rows, before.tolist(), after.tolist(), witness.round(2).tolist(), segment)


def _counted(
    position: int | None, binnings: list[Binning], scores: list[np.ndarray], segment: str | None = None
) -> Picture:
    axes = [binning.axis for binning in binnings]
    shape = [axis.size for axis in axes]
    counts, sums = [], []
    for side, own in enumerate(scores):
        cells = np.array([binning.cells[side] for binning in binnings])
        shown = (cells >= 0).all(axis=0)
        flat = np.ravel_multi_index(tuple(cells[:, shown]), shape)
        counts.append(np.bincount(flat, minlength=np.prod(shape)))
        sums.append(np.bincount(flat, own[shown], np.prod(shape)))
    witness = (sums[0] + sums[1]) / np.maximum(counts[0] + counts[1], 1)
    rows = len(scores[0]), len(scores[1])
    return Picture(position, axes, rows, counts[0].tolist(), counts[1].tolist(), witness.round(2).tolist(), segment)
