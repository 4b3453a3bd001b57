"""The events of the real OpenLineage provider, with every attribute of each task included."""

import json
from importlib.util import find_spec

import pandas as pd
import pytest
import sqlalchemy as sa

from tests.airflow.conftest import Airflow

SECRET = "hunter2"


@pytest.mark.skipif(find_spec("openlineage") is None, reason="the OpenLineage provider is not installed")
def test_events_name_what_a_task_read_and_hold_no_secret(tmp_path, samples, postgres, webhook):
    url = postgres.new_database()
    orders = pd.DataFrame({"a": [1, 2] * 50, "b": [3, 4] * 50})
    orders.to_sql("orders", sa.create_engine(url, poolclass=sa.NullPool))
    transport = {"type": "file", "log_file_path": str(tmp_path / "events.jsonl"), "append": True}
    airflow = Airflow(
        tmp_path,
        samples,
        AIRFLOW__OPENLINEAGE__TRANSPORT=json.dumps(transport),
        AIRFLOW__OPENLINEAGE__INCLUDE_FULL_TASK_INFO="true",
        AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT="120",
        AIRFLOW_CONN_SHOP=url.replace("postgresql+psycopg", "postgres"),
        LINEAGE_URL=f"{url}?application_name={SECRET}",
        LINEAGE_CHANNEL=webhook.url,
        LINEAGE_SECRET=SECRET,
    )
    with airflow:
        assert airflow.run("lineage").states == {"table": "success", "query": "success", "files": "failed"}

    text = (tmp_path / "events.jsonl").read_text()
    assert '"on_drift"' in text
    assert SECRET not in text
    ended = {each["job"]["name"]: each for each in map(json.loads, text.splitlines()) if each["eventType"] != "START"}

    def datasets(task, side="inputs"):
        return [(each["namespace"], each["name"]) for each in ended[f"lineage.{task}"][side]]

    table = f"postgres://127.0.0.1:{postgres.port}", f"{sa.make_url(url).database}.public.orders"
    assert datasets("table") == datasets("query") == [table]
    assert datasets("table", "outputs") == [("file", "/checked.csv")]
    assert datasets("files") == [("file", str(samples / f"{name}.parquet")) for name in ("faulty", "reference")]
