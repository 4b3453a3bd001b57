"""Reports as Chromium shows them."""

from datetime import timedelta

import numpy as np
import pytest

import kmedrift
from kmedrift.monitor import Monitor, run
from kmedrift.monitor.reporting import receipt_report
from tests.support.browser import chromium
from tests.support.deciding import judge_independence
from tests.support.outcomes import FIRST_DAY
from tests.support.tables import plant, shop

COLUMN, LEVEL = "</text></svg><script>x=1</script>", "<img src=x onerror=x=1>"
NUMBER, OTHER_LEVELS = r"$\frac{a$ & {{7*7}}", {"Oslo": "$5 to $10", "Lima": "東京\x00\u202e", "Pune": "]]><!--"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file, and afterwards checks that it asked for nothing and complained of nothing."""
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    path = tmp_path / "report.html"

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}
    assert complaints == []


@pytest.fixture(scope="module")
def marked_up():
    def renamed(frame):
        frame = frame.assign(city=frame.city.replace(OTHER_LEVELS), **{"<b>id": np.arange(len(frame))})
        return frame.rename(columns={"city": COLUMN, "weight": NUMBER}).rename(index=lambda row: f"<i>{row}")

    batch = plant(shop(3000, 1), "city", 0.05, LEVEL)
    batch = plant(plant(batch, "weight", 0.1, batch.weight * 2, seed=1), "items", 0.2, np.nan, seed=2)
    return kmedrift.compare(renamed(shop(3000, 0)), renamed(batch))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["page", "notebook"])
def test_markup_and_dollars_in_names_levels_and_keys_stay_text(show, marked_up, form):
    # A notebook's page has no content policy of ours to fall back on.
    notebook = "<!DOCTYPE html><meta charset=utf-8><h1 id=own>Notebook</h1>"
    page = show(marked_up.to_html() if form == "page" else notebook + marked_up._repr_html_())
    assert page.locator("script, img, i").count() == 0
    assert page.evaluate("window.x") is None
    assert f"{COLUMN}: new level {LEVEL}" in page.inner_text("#findings")
    assert {NUMBER, LEVEL, "$5 to $10", "]]><!--"} <= set(page.locator("figure span").all_text_contents())
    assert page.inner_text("#witness code").startswith("<i>")
    assert "<b>id" in page.inner_text("#columns")
    if form == "notebook":
        assert page.evaluate("getComputedStyle(own).fontSize") == "32px"


def test_the_verdict_comes_first_and_each_finding_has_its_plot(show, marked_up):
    page = show(marked_up.to_html())
    assert page.inner_text("main").startswith("DRIFT")
    assert page.inner_text("h1") == marked_up.reason
    assert page.locator("article").count() == page.locator("article figure").count() == 3
    assert page.locator("article .pair svg").count() == 2  # the relation's two grids
    assert not page.get_by_text("pooled levels").first.is_visible()
    page.click("#statistics > summary")
    page.locator("#kernels summary", has_text="delta").click()
    assert page.get_by_text("pooled levels").first.is_visible()


def test_it_follows_a_dark_theme_but_not_on_paper(show, marked_up):
    page = show(marked_up.to_html())
    ink = "getComputedStyle(document.querySelector('.chart')).color"
    by_day = page.evaluate(ink)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(ink) != by_day
    page.emulate_media(media="print")
    assert page.evaluate(ink) == by_day


def test_an_independence_test_and_untested_batches_have_reports(show):
    page = show(judge_independence(shop(2000, 0), ["price", "city"], ["weight"]).to_html())
    assert {"if independent", "observed", "price", "weight"} <= set(
        page.locator("article .chart > *").all_text_contents()
    )
    page = show(kmedrift.compare(shop(100, 0), shop(0, 0)).to_html())
    assert page.inner_text("main").startswith("INCONCLUSIVE")
    assert "does not let it through" in page.inner_text("header")
    page = show(receipt_report(run(Monitor(name="shop"), "absent.csv", reference=shop(100, 0))))
    assert page.inner_text("main").startswith("ERROR")
    assert "absent.csv" in page.inner_text("h1")


def test_a_monitors_report_has_its_timeline_usual_range_and_incident(show, tmp_path):
    store = tmp_path / "store.db"
    for day in range(10):
        batch = plant(shop(400, day), "price", 0.5 * (day == 9), np.nan)
        receipt = run(Monitor(name="<u>shop"), batch, time=FIRST_DAY + timedelta(days=day), store=store)
    page = show(receipt_report(receipt, store))
    legend = {"ok", "drift", "warming up", "usual range", "incident", "this batch"}
    assert legend <= set(page.locator("#timeline .legend span").all_text_contents())
    assert "OPEN" in page.inner_text("#incidents")
    assert "<u>shop" in page.inner_text("header")
