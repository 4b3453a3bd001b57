"""Makes report.png, the main parts of a real report: `python -m docs.images.report`."""

from pathlib import Path

import numpy as np
import pandas as pd

from kmedrift.monitor import Monitor, run
from kmedrift.monitor.reporting import receipt_report
from kmedrift.sources.flights import load_flights
from kmedrift.store import Store
from tests.support.browser import chromium

flights, days = load_flights(), pd.date_range("2013-09-01", "2013-10-17")
with Store("sqlite://") as store:
    for day in days:
        batch = flights[(flights.month == day.month) & (flights.day == day.day)]
        if day == days[-1]:
            in_kilometres = np.random.default_rng(0).random(len(batch)) < 0.2
            batch = batch.assign(distance=(batch.distance * np.where(in_kilometres, 1.609, 1)).round())
        receipt = run(Monitor(name="flights"), batch, key=f"{day:%Y-%m-%d}", store=store)
    html = receipt_report(receipt, store)

with chromium() as browser:
    page = browser.new_page(viewport={"width": 1000, "height": 600}, device_scale_factor=1.5)
    page.set_content(html)
    hidden = "#witness, #columns details:nth-of-type(n + 5), #columns p, #incidents, #similar, #statistics, footer"
    page.add_style_tag(content=hidden + " { display: none }")
    page.screenshot(path=Path(__file__).with_suffix(".png"), full_page=True)
