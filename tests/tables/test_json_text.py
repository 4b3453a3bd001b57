"""The splitting of JSON text, against Python's own parser."""

import json

import numpy as np
import pyarrow as pa
import pytest

from kmedrift.tables import json_text

WORDS = ["", "a", 'say "hi"', "back\\", '\\"', "{[", "]},:", "é☃😀", "line\nbreak", " padded ", "null"]


def value(rng, depth):
    kind = rng.integers(7 if depth else 5)
    if kind == 5:
        return [value(rng, depth - 1) for _ in range(rng.integers(4))]
    if kind == 6:
        return {str(key): value(rng, depth - 1) for key in rng.choice(WORDS, rng.integers(4))}
    return [None, True, int(rng.integers(-99, 99)), rng.normal(), str(rng.choice(WORDS))][kind]


@pytest.mark.parametrize(("brackets", "kind"), [("{}", dict), ("[]", list)])
@pytest.mark.parametrize("style", [{}, {"indent": 2, "ensure_ascii": False}, {"separators": (",", ":")}])
def test_members_are_those_that_python_reads(brackets, kind, style, monkeypatch):
    monkeypatch.setattr(json_text, "_BLOCK_BYTES", 500)
    rng = np.random.default_rng(0)
    cells = [value(rng, 3) for _ in range(2000)]
    found = json_text.split(pa.array(["skipped", *(json.dumps(cell, **style) for cell in cells)])[1:], brackets)
    assert found.is_sound.tolist() == [isinstance(cell, kind) for cell in cells]
    members = [
        (row, key, item)
        for row, cell in enumerate(cells)
        if isinstance(cell, kind)
        for key, item in (cell.items() if kind is dict else enumerate(cell))
    ]
    assert found.owners.tolist() == [row for row, _, _ in members]
    assert kind is list or found.keys.to_pylist() == [key for _, key, _ in members]
    for text, (_, _, item) in zip(found.values.to_pylist(), members, strict=True):
        assert (text if text is None or isinstance(item, str) else json.loads(text)) == item


@pytest.mark.parametrize(
    "broken",
    [
        '{"a": 1',
        '{"a": "x}',
        '{"a": {"b": 1}',
        '{"a"}',
        '{"a": }',
        "{a: 1}",
        '{"a": 1} {"b": 2}',
        "{1,2}",
        '{"a": 1,}',
        "}",
        None,
    ],
)
def test_a_broken_object_spoils_no_other(broken):
    found = json_text.split(pa.array(['{"k": 1}', broken, '{"k": 2}']), "{}")
    assert (found.is_sound.tolist(), found.values.to_pylist()) == ([True, False, True], ["1", "2"])


def test_words_in_brackets_are_no_list():
    found = json_text.split(pa.array(["[deleted]", "[1] and [2]", "[1,]", "[]", "[ ]"]), "[]")
    assert found.is_sound.tolist() == [False, False, False, True, True]
