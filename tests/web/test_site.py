import shutil
from urllib.parse import urlsplit

import pytest

from kmedrift.monitor import record
from kmedrift.web import pages
from kmedrift.web.site import write_site
from tests.store.released import FOLDER
from tests.support.markup import links, text_of
from tests.support.outcomes import outcome


def crawl(folder):
    seen, waiting = {}, {"index.html"}
    while waiting:
        name = waiting.pop()
        seen[name] = (folder / name).read_text(encoding="utf-8")
        waiting |= {urlsplit(each).path.lstrip("/") for each in links(seen[name], "http://site/")} - set(seen)
    return seen


@pytest.mark.slow
def test_every_link_leads_to_a_file_inside_the_folder_whatever_the_names(store, tmp_path):
    names = ["../Orders", "../orders", "注文", "x" * 200]
    for name in names:
        for day, status in enumerate(["drift", "ok"]):
            record(outcome(day, status, monitor=name, key=f"../{day}?#"), store=store)
    record(outcome(0, "ok", monitor="注文", key="../0?#"), store=store)
    assert write_site(tmp_path / "site", store) == tmp_path / "site" / "index.html"
    found = crawl(tmp_path / "site")
    assert set(found) == {path.name for path in (tmp_path / "site").iterdir()}
    assert len(found) == 1 + 3 * len(names) + 1  # and the result that the rerun replaced
    assert {path.name for path in tmp_path.iterdir() if not path.name.startswith("store.db")} == {"site"}


def test_a_site_gives_commands_for_buttons_and_says_where_and_when_it_ends(store, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "BATCHES_IN_A_PAGE", 2)
    for day, status in enumerate(["ok", "ok", "drift"]):
        record(outcome(day, status), store=store)
    found = crawl(write_site(tmp_path, store).parent)
    (monitor,) = (text_of(page) for name, page in found.items() if name.startswith("monitor"))
    assert "kmedrift incidents label 1 expected" in monitor
    assert "These are the latest 2 batches" in monitor
    for page in found.values():
        assert "<form" not in page
        assert "form-action &#39;none&#39;" in page
        assert "This page is as of" in page


def test_a_store_of_the_first_release_has_all_its_pages(tmp_path):
    found = crawl(write_site(tmp_path / "site", shutil.copy(FOLDER / "0001.sqlite", tmp_path)).parent)
    assert any("<figure" in page and "Drift in price" in page for name, page in found.items() if "report" in name)
