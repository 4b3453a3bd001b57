"""The routes: three pages, and the one address that their forms post to."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode, urljoin

import sqlalchemy as sa
from fastapi import BackgroundTasks, Depends, FastAPI, Form, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import AwareDatetime
from starlette.exceptions import HTTPException

from kmedrift.addresses import action_address, monitor_address, report_address
from kmedrift.alerts import Connections
from kmedrift.errors import ConfigurationError, KmedriftError, StoreError
from kmedrift.monitor.incidents.delivery import drain
from kmedrift.monitor.reporting import stored_report
from kmedrift.report.rendering import content_policy, render
from kmedrift.store import Store, incidents, monitors, reports
from kmedrift.store.incidents import Incident
from kmedrift.web import actions, pages
from kmedrift.web.access import User, covers, is_same_origin
from kmedrift.web.actions import Action

_HEADERS = {
    "Content-Security-Policy": f"{content_policy(has_forms=True)}; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # under `no-referrer`, a form's origin would be null
    "Cache-Control": "no-store",
}
_HOME = "./"
_UNSEEN = "This store has no such {}, or you may not read its DAG."
_Id = Query(ge=1, lt=2**63)


@dataclass(frozen=True, kw_only=True)
class Host:
    """The server that mounts the pages."""

    open_store: Callable[[], AbstractContextManager[Store]]
    user: Callable[..., User]  # a FastAPI dependency, which refuses anyone who is not logged in
    url: str = ""  # of the pages as users reach them, if that is not the address that a request names
    login: Callable[[str], str] | None = None  # the address of a login that ends at a given one
    task: Callable[[str, str, str], str] | None = None  # the address of a DAG's task in a run
    connections: Connections | None = None  # by which alerts find their channels


def create_app(host: Host) -> FastAPI:
    app = FastAPI(dependencies=[Depends(host.user)], openapi_url=None)
    Reader = Annotated[User, Depends(host.user)]

    @app.get("/")
    def all_monitors(request: Request, user: Reader, dag_id: str | None = None) -> HTMLResponse:
        address = "?" + urlencode({"dag_id": dag_id}) if dag_id else ""
        with _opened(host) as store, ExitStack() as cleanup:
            connection = cleanup.enter_context(store.read()) if store.exists() else None
            summaries = _summaries(connection, user, dag_id) if connection else ()
            return _page(pages.monitors_page(summaries, _site(host, request, user, connection), address, dag_id))

    @app.get("/monitor")
    def one_monitor(request: Request, user: Reader, name: str, until: AwareDatetime | None = None) -> HTMLResponse:
        with _opened(host) as store, store.read() as connection:
            _require_visible(connection, name, user, "monitor")
            period = pages.ShownPeriod.of(connection, name, until)
            if not period.batches:
                raise HTTPException(404, "This monitor has no batch of that time.")
            state, site = monitors.get(connection, name), _site(host, request, user, connection)
            return _page(pages.monitor_page(connection, state, period, site, monitor_address(name, until)))

    @app.get("/report")
    def one_report(
        request: Request,
        user: Reader,
        monitor: str,
        batch: str | None = None,
        result: Annotated[int | None, _Id] = None,
    ) -> HTMLResponse:
        with _opened(host) as store, store.read() as connection:
            _require_visible(connection, monitor, user, "monitor")
            try:
                report = stored_report(connection, monitor, batch, result)
            except ConfigurationError:
                raise HTTPException(404, "This store has no such result. It may have been pruned.") from None
            return _page(pages.report_page(report, _site(host, request, user, connection)))

    @app.post("/act")
    def act(
        request: Request,
        user: Reader,
        incident: Annotated[int, _Id],
        order: Annotated[actions.Order, Form()],
        afterwards: BackgroundTasks,
    ) -> RedirectResponse:
        if not is_same_origin(request.headers, [str(request.url), _url(host, request)]):
            raise HTTPException(403, "This request did not come from kmedrift's own pages, so nothing was changed.")
        with _opened(host) as store:
            with store.read() as connection:
                found = _editable(connection, incident, order.action, user)
                key = order.result and reports.batch_key(connection, found.monitor, order.result)
            try:
                actions.carry_out(store, found, order, user.name)
            except ConfigurationError as error:
                raise HTTPException(409, f"Nothing was changed: {error}.") from None
        if order.action in (Action.CLOSE, Action.ACCEPT):
            afterwards.add_task(_tell_of_end, host, found.monitor)
        if key:
            return RedirectResponse(report_address(found.monitor, key, order.result), 303)
        return RedirectResponse(f"{monitor_address(found.monitor)}#incident-{found.id}", 303)

    for kind in HTTPException, RequestValidationError, KmedriftError:
        app.add_exception_handler(kind, lambda request, error: _explain(host, request, error))
    return app


@contextmanager
def _opened(host: Host) -> Iterator[Store]:
    with ExitStack() as cleanup:
        try:
            store = cleanup.enter_context(host.open_store())
        except KmedriftError:
            raise
        except Exception as error:  # of a provider's hook, whose message may quote a password
            advice = "check that its connection is to SQLite or PostgreSQL"
            raise StoreError(f"opening it failed with {type(error).__name__}: {advice}") from None
        yield store


def _url(host: Host, request: Request) -> str:
    return urljoin(str(request.url), host.url or _HOME)


def _site(host: Host, request: Request, user: User, connection: sa.Connection | None) -> pages.Site:
    def offer(incident: Incident) -> actions.Offer:
        assert connection is not None
        may_act, may_accept = (_may(connection, incident, each, user) for each in (Action.CLOSE, Action.ACCEPT))
        return actions.offer(connection, incident, may_act=may_act, may_accept=may_accept)

    return pages.Site(
        home=_HOME,
        monitor=monitor_address,
        report=report_address,
        offer=offer,
        action=action_address,
        task=host.task,
        url=_url(host, request),
    )


def _summaries(connection: sa.Connection, user: User, dag_id: str | None) -> Iterator[pages.MonitorSummary]:
    for state in monitors.find(connection):
        dags = reports.dags_of(connection, state.name)
        is_listed = (dag_id is None or dag_id in dags) and covers(user.may_read, dags)
        if is_listed and (summary := pages.MonitorSummary.of(connection, state)):
            yield summary


def _require_visible(connection: sa.Connection, monitor: str, user: User, what: str) -> None:
    """What the user may not see looks like what does not exist."""
    exists = monitors.get(connection, monitor).last_run_at is not None
    if not (exists and covers(user.may_read, reports.dags_of(connection, monitor))):
        raise HTTPException(404, _UNSEEN.format(what))


def _editable(connection: sa.Connection, incident_id: int, action: Action, user: User) -> Incident:
    try:
        incident = incidents.get(connection, incident_id)
    except ConfigurationError:
        raise HTTPException(404, _UNSEEN.format("incident")) from None
    _require_visible(connection, incident.monitor, user, "incident")
    if not _may(connection, incident, action, user):
        raise HTTPException(403, "Nothing was changed: ask someone who may edit every DAG that this would affect.")
    return incident


def _may(connection: sa.Connection, incident: Incident, action: Action, user: User) -> bool:
    """A new normal holds for every monitor that shares the reference."""
    others = reports.sharing_reference(connection, incident.monitor) if action is Action.ACCEPT else ()
    return all(covers(user.may_edit, reports.dags_of(connection, each)) for each in {incident.monitor, *others})


def _tell_of_end(host: Host, monitor: str) -> None:
    """An alert that this server cannot send waits for the monitor's next run, or for a flush."""
    with _opened(host) as store:
        for failure in drain(store, monitor, (), host.connections).failures:
            logging.getLogger("kmedrift").warning("%s", failure)


def _explain(host: Host, request: Request, error: Exception) -> Response:
    heading, onward = "Nothing to show" if request.method == "GET" else "Not done", ("All monitors", _HOME)
    if isinstance(error, KmedriftError):
        status, message = 503, f"The store cannot be used: {error}."
    elif not isinstance(error, HTTPException):
        status, message = 400, "This address or form is incomplete or wrong."
    else:
        status, message = error.status_code, error.detail
    if status == 401:
        heading, message = "Log in", "Log in to see this page."
        if host.login:
            here = request.url.path.rpartition("/")[2] + "?" * bool(request.url.query) + request.url.query
            onward = "Log in", host.login(_url(host, request) + (here if request.method == "GET" else ""))
            if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
                return RedirectResponse(onward[1], 303, _HEADERS)
    return _page(render("problem.html", heading=heading, message=message, onward=onward), status)


def _page(page: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(page, status, _HEADERS)
