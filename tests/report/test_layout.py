"""Every page in Chromium and Firefox: on a phone, on a desk and on paper."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.addresses import monitor_address, report_address
from kmedrift.monitor import record
from kmedrift.store import Store
from kmedrift.verdicts import Metric, Rule
from tests.support.browser import chromium, require
from tests.support.firefox import firefox
from tests.support.outcomes import outcome
from tests.support.pages import client_of
from tests.support.tables import plant, shop

MONITOR = "warehouse.analytics_production." + "fct_invoice_lines_" * 8
CITY, CAIRO = "المدينة", "القاهرة"
PAGES = ["list", "monitor", "report", "comparison"]
SHOWN = "[...document.querySelectorAll('{}')].filter(each => each.checkVisibility())"
BOXES = SHOWN + ".map(each => ({{text: each.textContent, ...each.getBoundingClientRect().toJSON()}}))"
LABELS = ".x span, .y span, .x-names span, .y-names span, .legend span, .title, .x-title, .y-title, .bars span"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with chromium() if request.param == "chromium" else firefox() as running:
        yield running.new_page() if request.param == "chromium" else running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def table(frame):
        depots = "The regional distribution centre of the north, " + pd.Series(np.arange(len(frame)) % 8).astype(str)
        frame = frame.assign(depot=depots, dock=depots.str[-1] + " dock", weight=frame.weight * 1e7)
        return frame.rename(columns={"city": CITY})

    folder = tmp_path_factory.mktemp("pages")
    batch = plant(plant(shop(2000, 1), "city", 0.1, CAIRO), "weight", 0.2, shop(2000, 1).weight * 2, seed=1)
    batch = plant(table(batch), "dock", 0.2, table(batch).dock.to_numpy()[::-1], seed=2)
    kmedrift.compare(table(shop(2000, 0)), batch).to_html(folder / "comparison.html")
    with Store(folder / "store.db") as store:
        for day in range(30):
            made = outcome(day, "drift" if day == 29 else "ok", monitor=MONITOR)
            metrics = Metric("price", "sum", 1e9 + 1e6 * day, 9e8, 1.02e9), Metric("at", "newest time", 86_400.0 * day)
            result = replace(made.result, rule=Rule.USUAL, unusualness=400 if day == 29 else 0.5, metrics=metrics)
            record(replace(made, result=result), store=store)
        for name, address in zip(PAGES, ["", monitor_address(MONITOR), report_address(MONITOR, "d29")], strict=False):
            page = client_of(store).get(address, headers={"reads": "*", "edits": "*"}).text
            (folder / f"{name}.html").write_text(page, encoding="utf-8")
    return folder


def overlap(one, other):
    return all(
        min(one[end], other[end]) - max(one[start], other[start]) > 1.5
        for start, end in (("left", "right"), ("top", "bottom"))
    )


@pytest.mark.parametrize("width", [390, 700, 1280])
@pytest.mark.parametrize("name", PAGES)
def test_all_is_in_view_and_no_labels_overlap(browser, folder, name, width):
    browser.set_viewport_size({"width": width, "height": 800})
    browser.goto((folder / f"{name}.html").as_uri())
    assert browser.evaluate(BOXES.format(".badge"))[0]["bottom"] < 250
    browser.evaluate("[...document.querySelectorAll('details')].map(each => each.open = true)")
    assert browser.evaluate("document.documentElement.scrollWidth") <= width
    parts = browser.evaluate(BOXES.format(f".badge, button, svg, {LABELS}"))
    assert [each["text"] for each in parts if each["left"] < 0 or each["right"] > width] == []
    assert all(each["width"] > 150 and each["height"] > 50 for each in browser.evaluate(BOXES.format("svg")))
    labels = browser.evaluate(BOXES.format(LABELS))
    assert len(labels) > 10 or name == "list"
    assert [(a["text"], b["text"]) for at, a in enumerate(labels) for b in labels[:at] if overlap(a, b)] == []


def test_an_arabic_name_leaves_its_sentence_in_order(browser, folder):
    browser.set_viewport_size({"width": 1280, "height": 800})
    browser.goto((folder / "comparison.html").as_uri())
    lefts = browser.evaluate(f"""(() => {{
        const sentence = [...document.querySelectorAll('h3 span')].find(each => each.textContent.includes('{CAIRO}'));
        const walker = document.createTreeWalker(sentence, NodeFilter.SHOW_TEXT), lefts = [], range = new Range();
        while (walker.nextNode())
            for (const word of walker.currentNode.data.matchAll(/[^\\s,:]+/g)) {{
                range.setStart(walker.currentNode, word.index);
                range.setEnd(walker.currentNode, word.index + word[0].length);
                lefts.push(range.getBoundingClientRect().left);
            }}
        return lefts;
    }})()""")
    assert len(lefts) > 5
    assert lefts == sorted(lefts)


@pytest.mark.parametrize(
    ("name", "words"),
    [("list", "1 broken"), ("monitor", "newest time"), ("report", "Finding 1"), ("comparison", "p-value")],
)
def test_on_paper_the_verdict_comes_first_what_is_folded_shows_and_buttons_do_not(browser, folder, name, words):
    browser.goto((folder / f"{name}.html").as_uri())
    reader = require("Poppler", shutil.which("pdftotext"))
    text = subprocess.check_output([reader, "-layout", "-", "-"], input=browser.pdf()).decode()
    assert "DRIFT" in text.partition("\f")[0]
    assert words in text
    assert "Acknowledge" not in text
