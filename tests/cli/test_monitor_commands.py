"""`kmedrift run`, `reference`, `incidents`, `alerts` and `prune`, as somebody on call uses them."""

import json

import numpy as np
import pandas as pd
import pytest

from kmedrift.cli.main import main
from kmedrift.store import Store
from tests.support.webhook import SECRET

DEFINITION = """
name: orders
source: orders.parquet
time_column: ts
period: 1D
timezone: America/New_York
n_resamples: 199
store: store.db
channels: {chat: "${CHAT_URL}"}
"""


@pytest.fixture
def kmedrift(tmp_path, monkeypatch, capsys, webhook):
    """Runs a command beside a monitor whose prices jump on 12 March, and gives its status and all that it printed."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-03-01", "2024-03-15", freq="6min", tz="America/New_York", inclusive="left")
    prices = rng.normal(10 + 3 * (times.day >= 12), 1)
    pd.DataFrame({"ts": times.tz_convert("UTC"), "price": prices}).to_parquet(tmp_path / "orders.parquet")
    (tmp_path / "orders.yaml").write_text(DEFINITION)
    (tmp_path / "fixed.yaml").write_text(DEFINITION + "reference: fixed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHAT_URL", webhook.url)
    monkeypatch.setenv("KMEDRIFT_STORE", "store.db")

    def command(line):
        status = main(line.split())
        printed = "".join(capsys.readouterr())
        assert SECRET not in printed
        return status, printed

    return command


@pytest.mark.slow
def test_the_life_of_an_incident(kmedrift, webhook):
    status, printed = kmedrift("run orders.yaml --from 2024-03-01 --to 2024-03-10")
    assert (status, len(printed.splitlines())) == (0, 10)
    assert printed.count("  warming up  ") == 7
    assert Store().query("SELECT batch_rows FROM kmedrift_results WHERE batch_key = '2024-03-10'") == [
        {"batch_rows": 230}  # the clocks went forward
    ]
    assert kmedrift("run orders.yaml --batch-time 2024-03-11")[0] == 0

    webhook.status = 500
    status, printed = kmedrift("run orders.yaml --batch-key 2024-03-12")
    assert (status, "price" in printed, "could not alert chat" in printed) == (1, True, True)
    assert "HTTP 500" in kmedrift("alerts list")[1]
    assert kmedrift("alerts flush")[0] == 2
    webhook.status = 200
    assert kmedrift("alerts flush orders.yaml") == (0, "Alerts delivered: 1. Silent monitors: none.\n")

    assert kmedrift("incidents ack 1 --by night-shift")[0] == kmedrift("incidents snooze 1 --for 2h")[0] == 0
    assert "open, acknowledged by night-shift, snoozed until" in kmedrift("incidents")[1]
    assert json.loads(kmedrift("run orders.yaml --batch-time 2024-03-13 --json")[1])["incident_id"] == 1

    assert "batches since 2024-03-12" in kmedrift("reference promote orders --reason new-prices --by pricing")[1]
    assert webhook.events == ["opened", "resolved"]
    assert "pricing made the batches since 2024-03-12 the new normal: new-prices" in webhook.messages[1]["message"]
    assert kmedrift("incidents") == (0, "No open incidents.\n")
    assert json.loads(kmedrift("incidents --all --json")[1])[0]["resolution"] == "promoted"

    assert kmedrift("reference rollback orders.yaml")[0] == 0
    assert [each["action"] for each in json.loads(kmedrift("reference list --json")[1])] == ["promote", "rollback"]
    assert kmedrift("run orders.yaml --batch-time 2024-03-14")[0] == 1
    assert kmedrift("incidents close 2 --note known")[0] == 0
    assert webhook.events[2:] == ["opened", "resolved"]
    assert kmedrift("prune --older-than 30d")[1].startswith("Deleted 0 result(s) and 2 incident(s)")


@pytest.mark.slow
def test_a_fixed_reference_from_the_monitors_own_source(kmedrift):
    status, printed = kmedrift("reference create fixed.yaml --from 2024-03-01 --until 2024-03-09 --reason good-week")
    assert (status, printed) == (0, "Version 1 of orders (1,920 rows in 8 periods) holds for all batches.\n")
    assert "create: good-week" in kmedrift("reference list")[1]
    assert [kmedrift(f"run fixed.yaml --batch-time 2024-03-{day}")[0] for day in (11, 12, 20)] == [0, 1, 3]
    assert "once it says `reference: fixed`" in kmedrift("reference create orders.yaml")[1]


def test_a_test_message_reaches_each_channel(kmedrift, webhook):
    assert kmedrift("alerts test orders.yaml") == (0, "Sent to chat.\n")
    assert webhook.events == ["test"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run absent.yaml", "No such file"),
        ("run orders.yaml absent.csv", "absent.csv"),
        ("run orders.yaml --batch-time yesterday", "not a time"),
        ("run orders.yaml --to 2024-03-01", "takes --from"),
        ("run orders.yaml --from 2024-03-02 --to 2024-03-01", "after the last batch"),
        ("run orders.yaml --alert nosuch://x", "does not accept"),
        ("run orders.yaml --store ${UNSET}", "UNSET is not set"),
        ("run fixed.yaml", "kmedrift reference create"),
        ("incidents --store typo.db", "nothing has been stored"),
        ("alerts flush --store typo.db", "nothing has been stored"),
        ("reference create plain", "give the data"),
        ("prune --older-than 1y", "not a duration"),
    ],
)
def test_a_mistake_gets_one_line(kmedrift, line, cause):
    status, printed = kmedrift(line)
    assert (status, len(printed.splitlines())) == (2, 1)
    assert cause in printed


@pytest.mark.slow
def test_a_run_by_hand_does_not_silence_the_scheduled_one(kmedrift, webhook, monkeypatch):
    monkeypatch.setattr("kmedrift.times.now", lambda: pd.Timestamp("2024-03-12T15:00Z").to_pydatetime())
    kmedrift("run orders.yaml --from 2024-03-01 --to 2024-03-10")
    pd.read_parquet("orders.parquet")[2390:2630].to_parquet("by_hand.parquet")
    assert [kmedrift("run orders.yaml by_hand.parquet")[0] for _ in range(2)] == [0, 0]
    status, printed = kmedrift("run orders.yaml by_hand.parquet --batch-time 2042-03-11")
    assert (status, "2042-03-11, is in the future" in printed) == (2, True)

    monkeypatch.setattr("kmedrift.times.now", lambda: pd.Timestamp("2024-03-13T06:00Z").to_pydatetime())
    assert (kmedrift("run orders.yaml")[0], webhook.events) == (1, ["opened"])
