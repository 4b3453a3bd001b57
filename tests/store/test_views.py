"""docs/sql.md against real stores: its queries give the right rows, and it describes every column."""

import re
from pathlib import Path

import sqlalchemy as sa

from kmedrift.monitor import record
from tests.support.outcomes import outcome

PAGE = (Path(__file__).parents[2] / "docs" / "sql.md").read_text()


def test_the_documented_queries(store, wait):
    wait(days=-1)
    record(outcome(0, monitor="stock", silent_after="2h"), store=store)
    wait(days=1)
    record(outcome(0, "drift", ["colour"]), store=store)  # corrected below, so it must count nowhere
    for number, (status, columns) in enumerate([("ok", []), ("drift", ["price"]), ("drift", ["weight", "price"])]):
        record(outcome(number, status, columns), store=store)

    trend, kernels, columns, incidents, silent = map(store.query, re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL))
    assert [(row["status"], row["pvalue"]) for row in trend] == [("drift", 0.001), ("drift", 0.001), ("ok", 0.4)]
    assert [(row["family"], row["kernels"], row["mean_bandwidth"]) for row in kernels] == [("gaussian", 1, 1.5)] * 3
    assert [(row["column_name"], row["batches"]) for row in columns] == [("price", 2), ("weight", 1)]
    assert [(row["first_batch_key"], row["batches"], row["summary"]) for row in incidents] == [
        ("d1", 2, "price has changed.")
    ]
    assert [row["monitor"] for row in silent] == ["stock"]


def test_every_column_of_every_view_is_documented(store):
    record(outcome(0), store=store)
    documented = {
        view: set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))))
        for view, section in re.findall(r"^### `(\w+)`\n(.*?)(?=^#)", PAGE, re.DOTALL | re.MULTILINE)
    }
    documented["kmedrift_superseded_results"] |= documented["kmedrift_results"]
    inspector = sa.inspect(store.engine)
    views = inspector.get_view_names()
    assert documented == {view: {column["name"] for column in inspector.get_columns(view)} for view in views}
