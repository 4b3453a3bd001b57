from pathlib import Path

import pytest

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


def test_compare_writes_a_report_and_an_error_replaces_it():
    assert main(["compare", "reference.csv", "faulty.csv", "--html", "out.html"]) == 1
    assert ">Atlantis</text>" in read("out.html")
    assert not Path("kmedrift.db").exists()
    assert main(["compare", "reference.csv", "absent.csv", "--html", "out.html"]) == 2
    assert "Atlantis" not in read("out.html")


def test_a_stored_report_has_the_plots_but_not_the_keys(store_url):  # noqa: F811
    store = ["--store", store_url]
    assert main(["run", "shop.yaml", "faulty.csv", "--batch-key", "2024-01-01", "--html", "run.html", *store]) == 1
    assert main(["run", "shop.yaml", "clean.csv", "--batch-key", "2024-01-02", *store]) == 0
    assert "order-2-" in read("run.html")

    assert main(["report", "shop", "--batch-key", "2024-01-01", "--html", "stored.html", *store]) == 0
    assert ">Atlantis</text>" in read("stored.html")
    assert "order-2-" not in read("stored.html")
    assert main(["report", "shop.yaml", *store]) == 0
    assert "No drift found" in read("shop-2024-01-02.html")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["shops"], "no monitor named 'shops'"),
        (["shop", "--batch-key", "b"], "for the batch 'b'"),
        (["shop", "--html", "absent/out.html"], "cannot write the report"),
        (["shop", "--store", "other.db"], "nothing has been stored"),
    ],
)
def test_a_mistake_gets_one_line(words, message, capsys):
    main(["run", "shop.yaml", "clean.csv", "--batch-key", "a", "--html", "run.html"])
    assert Path("run.html").exists()
    assert main(["report", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
