"""The three pages: all monitors, one monitor, and one batch's report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from enum import StrEnum

import sqlalchemy as sa

from kmedrift import times
from kmedrift.monitor.incidents.silence import SILENT, is_silent
from kmedrift.monitor.reporting import incidents_until, moments_of, zone_of
from kmedrift.report.history import TimeAxis
from kmedrift.report.pages import Incidents, Report
from kmedrift.report.rendering import render
from kmedrift.store import incidents, metrics, mutes, reports, results
from kmedrift.store.incidents import Incident
from kmedrift.store.monitors import MonitorState
from kmedrift.verdicts import Status
from kmedrift.web.actions import Offer

RECENT_BATCHES = 20
BATCHES_IN_A_PAGE = 100
_ENDED_INCIDENTS_IN_A_PAGE = 10
_COLUMNS_IN_FULL, _MAIN_CHARTS = 40, ("null share", "median", "distinct share")
_MIN_UNFOLDED = 2


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where the pages lead, and what their reader may do."""

    home: str
    monitor: Callable[..., str]  # of a name and, unless the site is static, the time of the page's last batch
    report: Callable[[str, str, int], str | None]  # of a monitor, a batch key and a result's id, if there is that page
    offer: Callable[[Incident], Offer]
    action: Callable[[int], str] | None = None
    task: Callable[[str, str, str], str] | None = None
    url: str | None = None  # that the addresses are relative to

    @property
    def has_forms(self) -> bool:
        return self.action is not None

    @property
    def is_static(self) -> bool:
        return self.action is None


class Standing(StrEnum):
    """In the order in which they need attention."""

    BROKEN = "broken"
    OVERDUE = "overdue"
    TAKEN = "taken or snoozed"
    CLOSED = "closed by hand"
    WAITING = "without a verdict yet"
    OK = "ok"


@dataclass(frozen=True)
class MonitorSummary:
    name: str
    dag_id: str | None
    recent: Sequence[sa.Row]
    open_incidents: list[Incident]
    tested_at: datetime
    due_at: datetime | None
    is_overdue: bool
    muted_until: datetime | None

    @classmethod
    def of(cls, connection: sa.Connection, state: MonitorState) -> MonitorSummary | None:
        if not (recent := reports.batches(connection, state.name, RECENT_BATCHES)):
            return None
        zone, now = zone_of(state), times.now()
        return cls(
            name=state.name,
            dag_id=state.dag_id,
            recent=recent,
            open_incidents=[_in_zone(each, zone) for each in incidents.find(connection, state.name)],
            tested_at=recent[-1].recorded_at.astimezone(zone),
            due_at=state.due_at,
            is_overdue=is_silent(state, now),
            muted_until=max(
                (each.ends_at.astimezone(zone) for each in mutes.find(connection, state.name, at=now)), default=None
            ),
        )

    @property
    def standing(self) -> Standing:
        latest, now = self.recent[-1], times.now()
        untaken = {each.kind for each in self.open_incidents if not (each.acknowledged_at or each.is_snoozed(now))}
        if untaken - {SILENT} or (latest.failing and latest.incident_id is None):
            return Standing.BROKEN
        if self.is_overdue and (SILENT in untaken or all(each.kind != SILENT for each in self.open_incidents)):
            return Standing.OVERDUE
        if self.open_incidents:
            return Standing.TAKEN
        return Standing.OK if latest.status == Status.OK else Standing.WAITING if latest.passes else Standing.CLOSED


@dataclass(frozen=True)
class ShownPeriod:
    """What one page of a monitor lists, and so the reports that it links to."""

    batches: Sequence[sa.Row]
    incidents: Incidents
    has_older: bool

    @classmethod
    def of(cls, connection: sa.Connection, monitor: str, until: datetime | None = None) -> ShownPeriod:
        rows = reports.batches(connection, monitor, BATCHES_IN_A_PAGE + 1, until=until)
        shown = rows[-BATCHES_IN_A_PAGE:]
        has_older = len(rows) > len(shown) and shown[0].batch_time != until
        return cls(shown, incidents_until(connection, monitor, until, _ENDED_INCIDENTS_IN_A_PAGE), has_older)


def monitors_page(summaries: Iterable[MonitorSummary], site: Site, address: str, dag_id: str | None = None) -> str:
    order = list(Standing)
    ranked = sorted(summaries, key=lambda each: order.index(each.standing))
    tally = Counter(each.standing.value for each in ranked)
    trail = [_home(site)] if dag_id else []
    return render("monitors.html", monitors=ranked, tally=tally, dag_id=dag_id, site=site, address=address, trail=trail)


def monitor_page(connection: sa.Connection, state: MonitorState, period: ShownPeriod, site: Site, address: str) -> str:
    rows = period.batches
    measured = metrics.load(connection, [row.id for row in rows])
    timeline = TimeAxis(moments_of(rows, zone_of(state), measured))
    latest = results.load(connection, rows[-1].id)
    changed = [name for finding in latest.findings if latest.status == Status.DRIFT for name in finding.changed_columns]
    names: dict[str, dict[str, None]] = {name: {} for name in changed}
    for moment in reversed(timeline.moments):
        for metric in moment.metrics:
            if metric.column is not None:
                names.setdefault(metric.column, {})[metric.name] = None
    charted = [(column, own) for column, own in names.items() if own]
    return render(
        "monitor.html",
        zone=state.timezone,
        monitor=MonitorSummary.of(connection, state),
        batches=rows,
        incidents=period.incidents,
        has_older=period.has_older,
        timeline=timeline,
        columns=[
            timeline.column(column, [name for name in own if at < _COLUMNS_IN_FULL or name in _MAIN_CHARTS])
            for at, (column, own) in enumerate(charted)
        ],
        changed=changed,
        unfolded=max(len({*changed} & {column for column, _ in charted}), _MIN_UNFOLDED),
        in_full=_COLUMNS_IN_FULL,
        site=site,
        address=address,
        trail=[_home(site)],
    )


def report_page(report: Report, site: Site) -> str:
    """Its address names the result, so that it shows the same after a rerun of the batch."""
    assert report.monitor and report.batch_key and report.result_id  # noqa: PT018
    address = site.report(report.monitor, report.batch_key, report.result_id)
    return report.html(site=site, address=address, trail=[_home(site), (report.monitor, site.monitor(report.monitor))])


def _in_zone(incident: Incident, zone: tzinfo) -> Incident:
    """The list has monitors of many zones, and so no zone of its own."""
    return replace(incident, snoozed_until=incident.snoozed_until and incident.snoozed_until.astimezone(zone))


def _home(site: Site) -> tuple[str, str]:
    return "Monitors", site.home
