import numpy as np
import pytest
import sqlalchemy as sa

import kmedrift
from kmedrift import Result, sentences
from kmedrift.sql_conditions import where_clause
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, Measure
from tests.support.databases import new_database
from tests.support.tables import plant, shop

ODD_NAME, ODD_LEVEL = 'the "city"; --', "O'Hare'); DROP TABLE batch; -- 50%"


@pytest.fixture(params=["sqlite", "postgresql"])
def count(request, tmp_path):
    engine = sa.create_engine(new_database(request.param, tmp_path))

    def rows_where(frame, clause):
        frame.to_sql("batch", engine, index=False, if_exists="replace")
        with engine.connect() as connection:
            cursor = connection.connection.cursor()
            cursor.execute(f"SELECT count(*) FROM batch WHERE {clause}")
            return cursor.fetchone()[0]

    yield rows_where
    engine.dispose()


def of(*conditions, within=()):
    figures = Figures(Measure.SHARE, 0, 0.1, rows=conditions[0], and_rows=conditions[1:])
    return sentences.finding([conditions[0].column], FindingKind.VALUE, figures, within)


@pytest.mark.parametrize(("column", "value"), [("price", np.nan), ("weight", -999.0), (ODD_NAME, ODD_LEVEL)])
def test_the_clause_counts_the_rows_of_the_findings_share(count, column, value):
    reference, batch = (shop(2000, seed).rename(columns={"city": ODD_NAME}) for seed in (0, 1))
    batch = plant(batch, column, 0.08, value)
    found = kmedrift.compare(reference, batch, n_resamples=199).findings[0]
    assert found.columns[0] == column
    assert count(batch, where_clause(found)) == round(found.figures.after * len(batch)) > 100


@pytest.mark.parametrize("dtype", [bool, object, "boolean", int])
def test_a_boolean_is_compared_with_a_boolean(count, dtype):
    reference, batch = (
        shop(1000, seed).assign(gift=(np.arange(1000) % every == 0)).astype({"gift": dtype})
        for seed, every in [(0, 50), (1, 5)]
    )
    found = Result.from_dict(kmedrift.compare(reference, batch, n_resamples=199).to_dict()).findings[0]
    assert count(batch, where_clause(found)) == round(found.figures.after * len(batch)) in (200, 800)


def test_ranges_lengths_and_segments(count):
    batch = plant(shop(500, 0), "city", 0.2, "Rio")
    found = of(Condition("price", low=10.5, high=30.0), within=[Condition("city", "length", high=4.0)])
    expected = (batch.city == "Rio") & (batch.price >= 10.5) & (batch.price < 30)
    assert count(batch, where_clause(found)) == expected.sum() > 0


@pytest.mark.parametrize(
    "condition",
    [
        Condition("code", "shape", equals="A-9"),
        Condition("price", equals=5.0, unit="$"),
        Condition("payload.price", is_null=True),
        Condition("city", equals="x\\' OR 1=1 --"),
        Condition("city", equals="two\nlines"),
        Condition("price", low=np.inf),
        Condition("city", equals="§488e"),
    ],
)
def test_what_sql_cannot_say_has_no_clause(condition):
    assert where_clause(of(condition)) is None
    assert where_clause(of(Condition("items", is_null=True), within=[condition])) is None


def test_a_finding_without_a_condition_has_no_clause():
    assert where_clause(Finding(("price",), FindingKind.SHIFT, None, None, "", figures=Figures(Measure.MEDIAN))) is None
