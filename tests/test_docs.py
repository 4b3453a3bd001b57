"""The manual's examples run, its quotes of the example DAGs are true, and its links lead somewhere."""

import importlib.util
import itertools
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kmedrift.cli import main
from tests.support.browser import require

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_of(page):
    """The page with all but its Python blocks blanked, so that a traceback has the page's line numbers."""
    pieces = re.split(r"(?ms)(?<=^```python\n)(.*?)(?=^```$)", page.read_text())
    return "".join(piece if at % 2 else "\n" * piece.count("\n") for at, piece in enumerate(pieces))


def blocks_of(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / "docs" / name).read_text())


def statuses_of(name):
    """Runs the page's commands."""
    lines = "".join(blocks_of(name, "console")).splitlines()
    return [main(shlex.split(line, comments=True)[1:]) for line in lines]


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.fixture
def orders(tmp_path, monkeypatch):
    """The table of the first pages, in an empty folder. On its last day, the amounts of the UK are in pence."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KMEDRIFT_STORE", raising=False)
    rng, times = np.random.default_rng(0), pd.date_range("2024-03-01", "2024-03-16", freq="4min")[:-1]
    table = pd.DataFrame({"created_at": times, "country": rng.choice(["DE", "FR", "UK"], len(times))})
    table["amount"] = rng.lognormal(3.8, 0.5, len(times)).round(2)
    table.loc[(table["created_at"] >= "2024-03-15") & (table["country"] == "UK"), "amount"] *= 100
    return table


@pytest.mark.parametrize("page", [page for page in PAGES if python_of(page).strip()], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.delenv("KMEDRIFT_STORE", raising=False)
    script = tmp_path / "page.py"
    script.write_text(python_of(page))
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_the_start_leads_to_an_alert_and_the_page_on_call_to_its_rows(orders, webhook, monkeypatch, capsys):
    monkeypatch.setenv("SLACK_URL", webhook.url)
    for name, rows in {"orders": orders, "january": orders[:360], "today": orders[-360:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    Path("orders.yaml").write_text(*blocks_of("start.md", "yaml"))

    assert statuses_of("start.md") == [0, 0, 1, 1]
    assert re.search(r"2024-03-15 +opened +Drift in amount: .* where country = UK", capsys.readouterr().out)
    assert webhook.events == ["opened"]

    assert statuses_of("on-call.md") == [0, 0, 0, 0]
    assert list(pd.read_csv("rows.csv")["amount"]) == pytest.approx(list(orders[-360:].query("country == 'UK'").amount))
    assert statuses_of("monitors.md") == [0]


@pytest.mark.slow
def test_the_commands_for_a_warehouse_run(orders, monkeypatch):
    with closing(sqlite3.connect("shop.db")) as connection:
        orders.to_sql("orders", connection, index=False)
    monkeypatch.setenv("WAREHOUSE_URL", "sqlite:///shop.db")
    monkeypatch.setattr("kmedrift.times.now", lambda: pd.Timestamp("2024-03-16 06:00Z").to_pydatetime())
    assert statuses_of("warehouse.md") == [0, 0, 1, 0]
    assert "orders" in Path("public/index.html").read_text()


@pytest.mark.slow
@pytest.mark.integration
def test_the_recipe_for_sentence_embeddings_finds_a_subject_by_its_meaning(tmp_path):
    require("sentence-transformers", importlib.util.find_spec("sentence_transformers"))
    things = ["parcel", "box", "order", "package", "delivery", "gift", "item", "shipment", "letter", "crate"]
    usual = itertools.product(
        things, ["came", "arrived", "left", "showed up"], ["late", "early", "today", "wet", "open"]
    )
    reviews = np.random.default_rng(0).permutation([f"the {' '.join(words)}" for words in usual]).tolist()
    animals = "dogs cats wolves owls horses sheep geese frogs lions bears mice goats ducks foxes whales"
    sounds = "bark purr howl hoot neigh bleat honk croak roar growl squeak graze quack yelp sing"
    new = [" ".join(pair) for pair in zip(animals.split(), sounds.split(), strict=True)]  # no word comes twice
    (recipe,) = blocks_of("compare.md", "py")
    script = f"""
import pandas as pd
import kmedrift
reference, batch = pd.DataFrame({{"review": {reviews[:100]}}}), pd.DataFrame({{"review": {reviews[115:] + new}}})
{recipe}
assert kmedrift.compare(reference, batch[:85], columns=["meaning"]).status == "ok"
assert kmedrift.compare(reference, batch, columns=["meaning"]).status == result.status == "drift"
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    if done.returncode and "OSError" in done.stderr:
        require("The model all-MiniLM-L6-v2", None)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_quotes_are_true(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)

    for target, quote in re.findall(r"(?ms)^From \[[^\]]+\]\(([^)]+)\):\n\n```\w+\n(.*?)^```$", page.read_text()):
        assert quote in (page.parent / target).read_text()
