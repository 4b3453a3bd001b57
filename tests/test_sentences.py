"""Sentences are made from figures, which survive JSON."""

import json
from dataclasses import asdict

import pytest

from kmedrift import sentences, wording
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, Measure


def share(before, after, rows=None, **more):
    return Figures(Measure.SHARE, before, after, rows=rows, **more)


CASES = {
    "x: nulls 0.2% to 2.7%": ("nulls", share(0.002, 0.027, Condition("x", is_null=True))),
    "x: nulls 50.1% to 50.3%": ("nulls", share(0.501, 0.503, Condition("x", is_null=True))),
    "x: the value -999: 0% to 1% of rows": ("value", share(0, 0.01, Condition("x", equals=-999.0))),
    "x: values from 1.301 to under 1.304: 1% to 5% of rows": (
        "shape",
        share(0.01, 0.05, Condition("x", low=1.301, high=1.304)),
    ),
    "x: values of 1,000,120 or more: 1% to 5% of rows": ("tail", share(0.01, 0.05, Condition("x", low=1000120))),
    "x: median 1,000,001.2 to 1,000,003.5": ("shift", Figures(Measure.MEDIAN, 1000001.21, 1000003.52)),
    "x: median 129 to 7,740 (60 times)": ("shift", Figures(Measure.MEDIAN, 129, 7740, factor=60)),
    "x: median 30 min to 5.5 h": ("shift", Figures(Measure.MEDIAN, 1800, 19800, unit=wording.SECONDS)),
    "x: median 1980-01-01 to 1990-01-01": ("shift", Figures(Measure.MEDIAN, 3652.2, 7305, unit=wording.DATE)),
    "x: time of day from 19:00 on: 21% to 0% of rows": (
        "form",
        share(0.21, 0, Condition("x", "time of day", low=68400, unit=wording.TIME_OF_DAY)),
    ),
    "x: new level vip, another spelling of VIP, 3% of rows; level VIP is gone, from 3% of rows": (
        "new level",
        share(
            0, 0.03, Condition("x", equals="vip"), twin_of="VIP", also=(share(0.03, 0, Condition("x", equals="VIP")),)
        ),
    ),
    "x and y: 1% to 5% of rows have x below 0 and y = a": (
        "joint",
        share(0.01, 0.05, Condition("x", high=0), and_rows=(Condition("y", equals="a"),)),
    ),
    "x: 9% of rows are about 1.6 times what y implies": ("relation", share(0.01, 0.1, factor=1.609)),
    "x and y: correlation 0.500 to 0.508": ("dependence", Figures(Measure.DEPENDENCE, 0.5, 0.508)),
    "the row count: 3,764 rows, 38 times the usual 100": ("row count", Figures(Measure.COUNT, 100, 3764)),
    "the row count: 103 rows, 1.03 times the usual 100": ("row count", Figures(Measure.COUNT, 100, 103)),
    "the row count: 1 row, 0.01 times the usual 100": ("row count", Figures(Measure.COUNT, 100, 1)),
}


@pytest.mark.parametrize("text", CASES)
def test_a_sentence_says_its_figures_and_survives_json(text):
    kind, figures = CASES[text]
    columns = {"joint": "xy", "relation": "xy", "dependence": "xy", "row count": ""}.get(kind, "x")
    finding = sentences.finding(columns, FindingKind(kind), figures)
    assert finding.description == text
    assert Finding.from_dict(json.loads(json.dumps(asdict(finding)))) == finding


def test_a_segment_is_named_as_a_query_would_and_owns_the_shares():
    found = sentences.finding(["x"], FindingKind.VALUE, share(0, 0.5, Condition("x", equals=0.0)))
    found = sentences.inside(found, [Condition("store", equals=2002.0), Condition("city", is_null=True)])
    assert found.segment == "store = 2002, city is null"
    assert found.description == "x: the value 0: 0% to 50% of the segment's rows"
