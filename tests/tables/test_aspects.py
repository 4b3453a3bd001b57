import re
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmedrift.tables import aspects, text
from kmedrift.tables.columns import Numbers, Times, read_column


def labels_of(part):
    return [None if code < 0 else part.labels[code] for code in part.codes]


def spelt(*cells):
    return aspects.of_text(read_column(pd.Series(cells, dtype=object)))


def test_text_is_told_by_its_form():
    parts = spelt("ORD-0042", None, "", "Café au lait, s'il vous plaît", "ab")
    assert labels_of(parts["shape"]) == ["A-9", None, "", "Aaé a a…", "a"]
    assert labels_of(parts["case"]) == ["all capitals", None, "no letters", "mixed case", "all small letters"]
    assert labels_of(parts["characters"])[0] == "A9-"
    np.testing.assert_array_equal(parts["length"].values, [8, np.nan, 0, 29, 2])


@pytest.mark.parametrize(
    ("cell", "flaw"),
    {
        "São Paulo": "sound",
        "R&D at 100%": "sound",
        "  ": "blank",
        " N/A": "placeholder",
        "[object Object]": "placeholder",
        "CafÃ©": "misdecoded",
        "lone \ud800": "misdecoded",
        "Q&amp;A": "escaped",
        "caf\\u00e9": "escaped",
        "Paris ": "padded",
    }.items(),
    ids=ascii,
)
def test_flaws(cell, flaw):
    assert labels_of(spelt("fine", cell)["flaw"]) == ["sound", flaw]


@given(st.lists(st.text("abXY01-. ", max_size=8), unique=True, max_size=20))
@settings(derandomize=True, max_examples=50)
@pytest.mark.slow
def test_shapes_agree_with_regular_expressions(cells):
    def shape(cell):
        return re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "9", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", cell))))

    codes, shapes = text.shapes(text.as_arrow(pd.Index(cells, dtype=object)))
    assert [shapes[code] for code in codes] == list(map(shape, cells))


def test_only_placeholders_and_the_shared_levels_of_a_plain_category_are_quotable():
    labels = pd.Index(["card", "cash", "Jane Doe", "jane@example.org", "+33 6 12 34 56 78", "n/a"], dtype=object)
    counts = np.array([500, 300, 1, 40, 40, 9])
    assert list(labels[text.quotable("method", labels, counts)]) == ["card", "cash", "n/a"]
    assert list(labels[text.quotable("method", labels, counts, is_category=False)]) == ["n/a"]
    people = pd.Index([f"Person {i}" for i in range(150)], dtype=object)
    assert not text.quotable("x", people, np.append(150, np.full(149, 3))).any()


def test_identifiers_that_are_numbers():
    parts = aspects.of_numeric_identifier(Numbers(np.array([12345, -1, 0, 99999, 1.5, 123456789000, np.nan])))
    assert labels_of(parts["flaw"]) == ["sound", "negative", "zero", "all nines", "fractional", "ends in 000", None]
    np.testing.assert_array_equal(parts["digits"].values, [5, 1, 1, 5, 1, 12, np.nan])


def test_times():
    def times(*cells, zone):
        return Times(pd.DatetimeIndex(cells).tz_localize(zone))

    column = times("2024-03-01 06:30", "2024-03-02", "1970-01-01", None, zone="Europe/Paris")
    parts = aspects.of_times(column, clock=times(*["2024-03-01 05:00"] * 4, zone="UTC"))
    assert labels_of(parts["precision"]) == ["whole minutes", "midnight", None, None]
    assert labels_of(parts["flaw"]) == ["sound", "sound", "1970-01-01", None]
    np.testing.assert_array_equal(parts["time of day"].values, [6.5, 0, np.nan, np.nan])
    np.testing.assert_array_equal(parts["lag"].values, [1800, 18 * 3600, np.nan, np.nan])


def test_texts_have_equal_hashes_only_if_they_are_equal(monkeypatch):
    monkeypatch.setattr(text, "_PIECE_BYTES", 100)
    words = ["", "\0", "\1", "a", "é", "12345678", "abcdefgh", "1234567\1"]
    texts = ["".join(each) for each in product(words, repeat=4)]
    hashes = text.hashes(pa.array(["before", *texts], pa.large_string())[1:])
    assert len(set(zip(texts, hashes, strict=True))) == len(set(texts)) == len(set(hashes))
