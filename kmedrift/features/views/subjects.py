"""Views of what a text is about, with no model: its words, its character n-grams, and the pooled topics."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from kmedrift.features.encoding import Rows
from kmedrift.features.views.base import (
    Change,
    Contrast,
    Dense,
    Family,
    Form,
    Lens,
    Scope,
    ViewAspect,
    ViewSet,
    centred,
    even,
)
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.binning import MIN_ATOM_ROWS
from kmedrift.stats.deviance import NOTABLE
from kmedrift.stats.effect import Effect, Sides
from kmedrift.tables.hashing import MIX
from kmedrift.tables.words import WORD, Bags, stems_of
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, KernelChoice, Measure

_WORD = ViewAspect("word", Form.CELL, 0.8, rising=0.9)
_STEM = ViewAspect("stem", Form.CELL, 5.0, rising=0.95)
_MANY_WORDS = ViewAspect("many words", Form.KERNEL, 0.8, is_one_sided=True)
_NGRAMS = ViewAspect("n-grams", Form.KERNEL, 0.2)
_TOPIC = ViewAspect("topic", Form.SCORE, 0.3)
_TOPIC_CELL = ViewAspect("topic cell", Form.CELL, 0.3, rising=0.9)
MAX_WORDS = 4096  # that are counted one by one
MIN_TEXTS = 2  # that have such a word
MIN_QUOTED_TEXTS = 8  # different ones: a rarer word may be someone's name
NGRAM, HASHED = 4, 256  # bytes, and the features that they are hashed to
TOPICS = 48
_FIT_ROWS = 8192
_MAX_RISEN, _MAX_FALLEN = 4, 2


@dataclass(frozen=True, eq=False)
class Subjects(Family):
    name: str
    vocabulary: pa.Array
    stems: pa.Array
    is_quotable: np.ndarray
    weights: np.ndarray  # of each word, and last of any other: its inverse document frequency
    topics: np.ndarray  # words by topics
    thresholds: np.ndarray  # two for each topic, beyond which a text is about it

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        return (cls._of(name, pooled.rows) for name, column in pooled.rows.forms.items() if column.text is not None)

    @classmethod
    def _of(cls, name: str, rows: Rows) -> Self:
        bags = _bags(name, rows.head(4 * _FIT_ROWS))
        words, shared = bags.commonest(MAX_WORDS, MIN_TEXTS)
        stems, _ = bags.stemmed().commonest(MAX_WORDS, MIN_ATOM_ROWS)
        weights = np.log(bags.texts.shape[0] / np.append(shared, MIN_TEXTS / 2).clip(1)).clip(0.01).astype("float32")
        fitted = cls(name, words, stems, shared >= MIN_QUOTED_TEXTS, weights, np.zeros(0), np.zeros(0))
        vectors = fitted._vectors(bags)[1][bags.of_row[:_FIT_ROWS]]
        topics = _topics(vectors)
        return replace(fitted, topics=topics, thresholds=np.quantile(vectors @ topics, (0.97, 0.992), axis=0))

    def sums(self, rows: Rows) -> list[np.ndarray]:
        bags = _bags(self.name, rows)
        shape = rows.n_blocks, bags.texts.shape[0]
        by_block = sparse.csr_array((np.ones(len(rows), "float32"), (rows.blocks, bags.of_row)), shape)
        known, vectors, weighted = self._vectors(bags)
        scores, stemmed = vectors @ self.topics, bags.stemmed()
        about = np.hstack([scores > each + 1e-4 for each in self.thresholds]).astype("float32")
        rare = np.round(1 - vectors.power(2).sum(axis=1) - (np.diff(bags.texts.indptr) == 0), 3)
        return [
            (by_block @ known).toarray().T,
            (by_block @ weighted @ _hashed_ngrams(bags.words)).toarray().T,
            (by_block @ np.column_stack([scores, rare])).T,
            (by_block @ about).T,
            (by_block @ stemmed.texts @ stemmed.projection(self.stems)).toarray().T,
            rows.histogram(rows.forms[self.name].nulls, 2),
        ]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        words, ngrams, scores, about, stems, (rows, _) = sums
        subject, explain = (self.name,), partial(self._explain, sums)

        for aspect, counts in (_WORD, words), (_STEM, stems), (_TOPIC_CELL, about):
            totals = counts.sum(axis=1)
            if (cells := (totals >= MIN_ATOM_ROWS) & (totals < rows.sum() / 2)).any():
                yield ViewSet(aspect, subject, counts[cells], even(int(cells.sum())), explain)
        for aspect, features in (_MANY_WORDS, words), (_NGRAMS, ngrams):
            if len(features):
                yield ViewSet(
                    aspect, subject, centred(features, rows), even(1), explain, np.ones((1, len(features)), "f4")
                )
        yield ViewSet(_TOPIC, subject, centred(scores, rows), np.append(even(len(scores) - 1), 0.2), explain)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        yield Sides(sums[-1][0], sides.in_batch).effect(sums[2][:-1])

    def kernels(self) -> Iterator[KernelChoice]:
        how = f"{len(self.vocabulary):,} words, their stems, {self.topics.shape[1]} topics, and hashed {NGRAM}-grams"
        yield KernelChoice("linear", (self.name,), None, how)

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        """A text's topics, and whether it has each of the finding's words."""
        if finding.kind is not FindingKind.WORDS or not finding.figures:
            return
        fitted = Subjects._of(finding.columns[0], pooled.rows)
        named = [str(each.rows.equals) for each in (finding.figures, *finding.figures.also) if each.rows]

        def features(rows: Rows) -> np.ndarray:
            bags = _bags(fitted.name, rows)
            scores = (fitted._vectors(bags)[1] @ fitted.topics)[bags.of_row]
            return np.vstack(
                [scores.T, (scores > fitted.thresholds[0]).T, np.zeros(len(rows)), *map(bags.rows_with, named)]
            )

        yield Dense(features)

    def _vectors(self, bags: Bags) -> tuple[sparse.csr_array, sparse.csr_array, sparse.csr_array]:
        """For each text: the known words that it has; its unit tf-idf vector on those; and that on all of its own."""
        positions, to_known = bags.positions(self.vocabulary), bags.projection(self.vocabulary)
        weighted = bags.texts.copy()
        weighted.data = self.weights[positions][weighted.indices]
        weighted.data /= np.repeat(np.sqrt(weighted.power(2).sum(axis=1)), np.diff(weighted.indptr))
        return bags.texts @ to_known, weighted @ to_known, weighted

    def _with_their_stems(self, strengths: np.ndarray, of_stems: np.ndarray) -> np.ndarray:
        """The strongest quotable form of the strongest stem stands for all its forms."""
        if of_stems.max(initial=0) > strengths.max(initial=0):
            is_form = pc.equal(stems_of(self.vocabulary), self.stems[int(of_stems.argmax())])
            if len(forms := np.flatnonzero(is_form.to_numpy(zero_copy_only=False) & self.is_quotable)):
                strengths[forms[strengths[forms].argmax()]] = of_stems.max()
        return strengths

    def _explain(self, sums: list[np.ndarray], _: int, contrast: Contrast) -> Change | None:
        """The words that rose most, then those that fell most."""
        sides, words = Sides(sums[-1][0], contrast.sides.in_batch), sums[0]
        strengths = self._with_their_stems(sides.deviance(words), sides.deviance(sums[4]))
        every = Sides(sums[-1].sum(axis=0), sides.in_batch)
        if strengths.max(initial=0) < NOTABLE < every.deviance(sums[-1][1]):
            return None  # nulls took a share from every word
        before, after = every.means(words)
        ranked = np.argsort(-strengths * self.is_quotable, kind="stable")
        ranked = ranked[self.is_quotable[ranked] & (strengths[ranked] >= min(NOTABLE, strengths[ranked[:1]].sum() / 2))]
        rose = after[ranked] > before[ranked]
        named = [*ranked[rose][:_MAX_RISEN], *ranked[~rose][:_MAX_FALLEN]]
        told = [
            Figures(
                Measure.SHARE,
                float(before[at]),
                float(after[at]),
                rows=Condition(self.name, WORD, equals=self.vocabulary[at].as_py()),
            )
            for at in named
        ]
        effect = max(
            [*self.effects(sums, contrast.sides), *(sides.effect(words[at][None]) for at in named)],
            key=lambda each: each.squared,
        )
        if told:
            figures = replace(told[0], also=tuple(told[1:]))
        else:
            figures = Figures(
                Measure.DISTANCE,
                None,
                effect.size,
                what="no common word stands out, but its wording differs by an MMD of",
            )
        strength = float(strengths.max(initial=0))
        return Change((self.name,), FindingKind.WORDS, figures, Scope.COLUMN, strength, effect, clarity=0.6)


def _bags(name: str, rows: Rows) -> Bags:
    column = rows.forms[name].text
    assert column is not None
    return Bags.of(column)


def _topics(vectors: sparse.csr_array) -> np.ndarray:
    """The leading singular vectors, turned so that few texts are high on each (latent semantics, varimax)."""
    count = min(TOPICS, vectors.shape[1], vectors.shape[0] // 10)
    if not count:
        return np.zeros((vectors.shape[1], 0), "float32")
    axes = np.random.default_rng(0).standard_normal((vectors.shape[1], count), "float32")
    for _ in range(5):
        axes = np.linalg.qr(vectors.T @ (vectors @ axes))[0]
    scores, turn = vectors @ axes, np.eye(count, dtype="float32")
    for _ in range(12):
        turned = scores @ turn
        left, _, right = np.linalg.svd(scores.T @ (turned * (np.square(turned) - np.square(turned).mean(axis=0))))
        turn = left @ right
    turned = scores @ turn
    return axes @ turn * np.where((np.square(turned) * turned).sum(axis=0) < 0, np.float32(-1), np.float32(1))


def _hashed_ngrams(words: pa.Array) -> sparse.csr_array:
    """Words by features: the runs of bytes in each, with its ends marked, and a random sign for each run."""
    marked = pc.binary_join_element_wise(
        pa.scalar(" ", words.type), words, pa.scalar(" ", words.type), pa.scalar("", words.type)
    )
    sizes = pc.binary_length(marked).to_numpy()
    content = np.frombuffer(marked.buffers()[2] or b"", "uint8")[: sizes.sum()]
    owners = np.repeat(np.arange(len(words)), sizes)
    starts = np.flatnonzero(owners[: max(len(owners) - NGRAM + 1, 0)] == owners[NGRAM - 1 :])
    hashes = np.zeros(len(starts), "uint64")
    for offset in range(NGRAM):
        hashes = (hashes + content[starts + offset]) * MIX
    bits = (hashes >> np.uint64(40)).astype(int)
    values = ((bits & 1) * 2 - 1) / np.sqrt(sizes[owners[starts]] - NGRAM + 1)
    return sparse.csr_array((values.astype("float32"), (owners[starts], (bits >> 1) % HASHED)), (len(words), HASHED))
