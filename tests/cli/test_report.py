import html
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from kmedrift import times
from kmedrift.cli import main
from tests.support.stores import store_url  # noqa: F401
from tests.support.tables import plant, shop


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KMEDRIFT_STORE", raising=False)
    for name, seed, share in ("reference", 0, 0), ("clean", 1, 0), ("faulty", 2, 0.1):
        table = plant(shop(1000, seed), "city", share, "Atlantis")
        table.assign(order_id=[f"order-{seed}-{n}" for n in range(1000)]).to_csv(f"{name}.csv", index=False)
    definition = "name: shop\nunique_key: [order_id]\nreference: {kind: fixed, source: reference.csv}\n"
    Path("shop.yaml").write_text(definition)


def read(name):
    return Path(name).read_text(encoding="utf-8")


def status_of(words):
    try:
        return main(words)
    except SystemExit as exited:
        return exited.code


def test_compare_writes_a_report_and_an_error_replaces_it():
    assert main(["compare", "reference.csv", "faulty.csv", "--html", "out.html"]) == 1
    assert "<span>Atlantis</span>" in read("out.html")
    assert not Path("kmedrift.db").exists()
    assert main(["compare", "reference.csv", "absent.csv", "--html", "out.html"]) == 2
    assert "Atlantis" not in read("out.html")


@pytest.mark.slow
def test_a_stored_report_has_the_plots_but_not_the_keys(store_url):  # noqa: F811
    store = ["--store", store_url]
    assert main(["run", "shop.yaml", "faulty.csv", "--batch-key", "2024-01-01", "--html", "run.html", *store]) == 1
    assert main(["run", "shop.yaml", "clean.csv", "--batch-key", "2024-01-02", *store]) == 0
    assert "order-2-" in read("run.html")

    assert main(["report", "shop", "--batch-key", "2024-01-01", "--html", "stored.html", *store]) == 0
    assert "<span>Atlantis</span>" in read("stored.html")
    assert "order-2-" not in read("stored.html")
    assert main(["report", "shop.yaml", *store]) == 0
    assert "No drift found" in read("shop-2024-01-02.html")


@pytest.mark.slow
def test_a_stored_reports_command_gets_the_rows():
    main(["run", "shop.yaml", "faulty.csv", "--batch-key", "a b"])
    main(["report", "shop", "--html", "out.html"])
    command = html.unescape(re.search("<code>kmedrift (rows .*?)</code>", read("out.html"))[1])
    assert main(shlex.split(command)) == 0
    assert set(pd.read_csv("rows.csv").city) == {"Atlantis"}


@pytest.mark.slow
def test_an_incident_is_labelled_also_after_it_has_ended(capsys):
    main(["run", "shop.yaml", "faulty.csv", "--batch-key", "2024-01-01"])
    main(["run", "shop.yaml", "clean.csv", "--batch-key", "2024-01-02"])
    assert main(["incidents", "label", "1", "expected", "--by", "ana"]) == 0
    assert "Incident 1 of shop: recovered, labelled expected." in capsys.readouterr().out
    wrong = ["label", "1"], ["label", "1", "maybe"], ["close", "1", "real"], ["ack", "1"]
    assert [status_of(["incidents", *words]) for words in wrong] == [2] * 4
    assert "all that is left to do is to label it" in capsys.readouterr().err
    main(["report", "shop", "--html", "out.html"])
    assert "labelled <b>expected</b> by ana" in read("out.html")


def test_a_comparisons_report_names_its_files_and_its_day():
    main(["compare", "reference.csv", "clean.csv", "--html", "out.html"])
    assert "<b>clean.csv</b> against <b>reference.csv</b>" in read("out.html")
    assert f"{times.now():%Y-%m-%d}" in read("out.html")


@pytest.mark.parametrize("wrong", [["--colums", "price"], ["--alpha", "x"], ["--alpha", "7"], ["--store", "s.db"]])
@pytest.mark.slow
def test_a_wrong_option_leaves_no_green_page(wrong):
    words = ["compare", "reference.csv", "clean.csv"]
    assert main([*words, "--html", "out.html"]) == 0
    assert status_of([*words, "--html", "out.html", "--help"]) == 0
    assert "No drift" in read("out.html")
    assert status_of([*words, *wrong, "--html=out.html"]) == 2
    assert "No drift" not in read("out.html")


@pytest.mark.parametrize("victim", ["clean.csv", "reference.csv", "shop.yaml", "kmedrift.db", "link.html"])
@pytest.mark.slow
def test_a_report_never_replaces_data(victim, capsys):
    main(["run", "shop.yaml", "clean.csv", "--batch-key", "a"])
    Path("link.html").symlink_to("clean.csv")
    before = Path(victim).read_bytes()
    for words in ["compare", "reference.csv", "clean.csv"], ["run", "shop.yaml", "clean.csv"], ["report", "shop"]:
        assert status_of([*words, "--html", victim]) == 2
        assert "is not an HTML page" in capsys.readouterr().err
    assert Path(victim).read_bytes() == before


@pytest.mark.slow
def test_a_site_is_written_and_replaces_only_its_own_index(capsys):
    main(["run", "shop.yaml", "faulty.csv", "--batch-key", "a"])
    assert main(["report", "--site", "public/drift"]) == main(["report", "shop.yaml", "--site", "public/drift"]) == 0
    assert "Drift in city" in read("public/drift/index.html")
    Path("public/index.html").write_text("<!DOCTYPE html><title>Our team</title>")
    assert main(["report", "--site", "public"]) == 2
    assert "Our team" in read("public/index.html")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["shops"], "no monitor named 'shops'"),
        (["shop", "--batch-key", "b"], "for the batch 'b'"),
        (["shop", "--html", "absent/out.html"], "cannot write the report"),
        ([], "name a MONITOR"),
        (["shops", "--site", "site"], "no monitor named 'shops'"),
        (["--site", "clean.csv/site"], "cannot make the folder"),
        (["--site", "site", "--batch-key", "a"], "takes neither"),
        (["shop", "--store", "other.db"], "nothing has been stored"),
    ],
)
@pytest.mark.slow
def test_a_mistake_gets_one_line(words, message, capsys):
    main(["run", "shop.yaml", "clean.csv", "--batch-key", "a", "--html", "run.html"])
    assert Path("run.html").exists()
    assert status_of(["report", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
