"""The routes: all monitors, one monitor's history, and one batch's report. They only read."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from kmedrift.errors import ConfigurationError, KmedriftError
from kmedrift.monitor.reporting import incidents_during, points_of, stored_report
from kmedrift.report.pages import CONTENT_POLICY, render, timeline_svg
from kmedrift.store import Store, incidents, monitors, reports
from kmedrift.store.timeline import Entry, Timeline
from kmedrift.web.addresses import monitor_address, report_address

# Whether the user may read a DAG. It is asked of None for a monitor that no DAG has run.
MayRead = Callable[[str | None], bool]

_RECENT_BATCHES = 20
_BATCHES_IN_A_PAGE = 200
_HEADERS = {
    "Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_HOME = ("Monitors", "./")
_Id = Annotated[int | None, Query(ge=1, lt=2**63)]


@dataclass(frozen=True)
class _Summary:
    name: str
    dag_id: str | None
    recent: list[Entry]
    open_incidents: list[incidents.Incident]


def create_app(open_store: Callable[[], AbstractContextManager[Store]], access: Callable[..., MayRead]) -> FastAPI:
    """`access` is a FastAPI dependency that refuses a user who is not logged in, and else says what they may read."""
    app = FastAPI(dependencies=[Depends(access)], openapi_url=None)
    Permissions = Annotated[MayRead, Depends(access)]

    @contextmanager
    def reading(monitor: str, may_read: MayRead) -> Iterator[sa.Connection]:
        """A monitor that the user may not see looks like one that does not exist."""
        with open_store() as store, store.read() as connection:
            exists = monitors.get(connection, monitor).last_run_at is not None
            if not (exists and _is_visible(reports.dags_of(connection, monitor), may_read)):
                raise HTTPException(404, "This store has no such monitor, or you may not read its DAG.")
            yield connection

    @app.get("/")
    def all_monitors(may_read: Permissions, dag_id: str | None = None) -> HTMLResponse:
        summaries = []
        with open_store() as store:
            if store.exists():
                with store.read() as connection:
                    summaries = list(_summaries(connection, may_read, dag_id))
        summaries.sort(key=lambda each: (not each.open_incidents, each.recent[-1].passes))
        return _page("monitors.html", monitors=summaries, dag_id=dag_id)

    @app.get("/monitor")
    def one_monitor(may_read: Permissions, name: str, until: datetime | None = None) -> HTMLResponse:
        with reading(name, may_read) as connection:
            rows = reports.batches(connection, name, _BATCHES_IN_A_PAGE, until=until and until.astimezone())
            listed = incidents_during(connection, name, rows)
        if not rows:
            raise HTTPException(404, "This monitor has no batch of that time.")
        has_older = len(rows) == _BATCHES_IN_A_PAGE and rows[0].batch_time != until
        return _page(
            "monitor.html",
            monitor=name,
            batches=rows,
            incidents=listed,
            timeline=timeline_svg(points_of(rows)),
            older=monitor_address(name, rows[0].batch_time) if has_older else None,
            trail=[_HOME],
        )

    @app.get("/report")
    def one_report(may_read: Permissions, monitor: str, batch: str | None = None, result: _Id = None) -> HTMLResponse:
        with reading(monitor, may_read) as connection:
            try:
                report = stored_report(connection, monitor, batch, result)
            except ConfigurationError:
                raise HTTPException(404, "This store has no such result. It may have been pruned.") from None
        return HTMLResponse(report.html(trail=[_HOME, (monitor, monitor_address(monitor))]), headers=_HEADERS)

    for kind in HTTPException, RequestValidationError, KmedriftError:
        app.add_exception_handler(kind, _explain)
    return app


def _is_visible(dags: set[str], may_read: MayRead) -> bool:
    """Batches are judged against one another, so a monitor that several DAGs share needs the right to read them all."""
    return all(map(may_read, dags)) if dags else may_read(None)


def _summaries(connection: sa.Connection, may_read: MayRead, dag_id: str | None) -> Iterator[_Summary]:
    for state in monitors.find(connection):
        dags = reports.dags_of(connection, state.name)
        if (dag_id is None or dag_id in dags) and _is_visible(dags, may_read):
            recent = Timeline(connection, state.name).latest(_RECENT_BATCHES)
            if recent:
                yield _Summary(state.name, state.dag_id, recent, incidents.find(connection, state.name))


def _explain(_: Request, error: Exception) -> HTMLResponse:
    if isinstance(error, HTTPException):
        status, message = error.status_code, "Log in to see this page." if error.status_code == 401 else error.detail
    elif isinstance(error, KmedriftError):
        status, message = 503, f"The store cannot be read: {error}"
    else:
        status, message = 400, "This address is incomplete or wrong."
    return _page("problem.html", status, message=message)


def _page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    page = render(template, monitor_address=monitor_address, report_address=report_address, **values)
    return HTMLResponse(page, status, _HEADERS)
