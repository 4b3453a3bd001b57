"""The pages as a folder of files, which any web server or browser can show."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from kmedrift.addresses import monitor_file, report_file
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.analysis.batches import Batches
from kmedrift.monitor.reporting import SEARCHED_BATCHES, stored_report
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.report.files import is_page, save
from kmedrift.settings import Progress
from kmedrift.store import monitors
from kmedrift.store.monitors import MonitorState
from kmedrift.web import actions, pages

INDEX = "index.html"


def write_site(
    folder: str | os.PathLike[str],
    store: StoreSpec = None,
    names: Collection[str] = (),
    progress: Progress | None = None,
) -> Path:
    """Write the pages of all monitors, or of those `names`, and return the index.

    Pages of an earlier site that are no longer linked stay, so that the addresses in old alerts keep working.
    """
    index = Path(folder).expanduser() / INDEX
    if index.exists() and not is_page(index):
        raise ConfigurationError(f"{index} is not kmedrift's: name another folder for the site")
    with opened(store) as opened_store, opened_store.read() as connection:
        for name in names:
            monitors.require(connection, name)
        try:
            index.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigurationError(f"cannot make the folder {index.parent}: {error.strerror}") from None
        states = [state for state in monitors.find(connection) if not names or state.name in names]
        summaries = []
        for done, state in enumerate(states, 1):
            if summary := pages.MonitorSummary.of(connection, state):
                summaries.append(summary)
                _write_monitor(connection, state, summary, index.parent)
            if progress:
                progress(done / len(states))
        site = _site(connection, {row.id for each in summaries for row in each.recent})
        save(
            pages.monitors_page(summaries, site, INDEX), index
        )  # last, so that it never links to a page that is to come
    return index


def _write_monitor(connection: sa.Connection, state: MonitorState, summary: pages.MonitorSummary, folder: Path) -> None:
    name, period = state.name, pages.ShownPeriod.of(connection, state.name)
    keys = {row.id: row.batch_key for row in [*period.batches, *summary.recent]}
    for incident in period.incidents.shown:
        if first := period.incidents.first_results.get(incident.id):
            keys[first] = incident.first_batch_key
    site, batches = _site(connection, keys), Batches.load(connection, name, SEARCHED_BATCHES)
    for result_id, key in keys.items():
        report = stored_report(connection, name, key, result_id, batches)
        save(pages.report_page(report, site), folder / report_file(name, key, result_id))
    save(pages.monitor_page(connection, state, period, site, monitor_file(name)), folder / monitor_file(name))


def _site(connection: sa.Connection, written: Collection[int]) -> pages.Site:
    def report(monitor: str, key: str, result_id: int) -> str | None:
        return report_file(monitor, key, result_id) if result_id in written else None

    return pages.Site(home=INDEX, monitor=monitor_file, report=report, offer=partial(actions.as_commands, connection))
