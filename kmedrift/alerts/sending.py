"""One attempt to send one alert to one channel."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from kmedrift.alerts import services
from kmedrift.alerts.channels import Channel, ChannelSpec, Connections, parse_channels
from kmedrift.alerts.exchanges import Exchange, recorded
from kmedrift.alerts.messages import Alert, AlertKind, Severity
from kmedrift.errors import ConfigurationError, KmedriftError

TIMEOUT_SECONDS = 15

_MAX_PAUSE_SECONDS = 5  # a longer Retry-After is left to the outbox
_TRANSIENT_STATUSES = (408, 425, 429, 502, 503, 504)
_NOTIFY_TYPES: dict[str, str] = {Severity.CRITICAL: "failure", Severity.WARNING: "warning", Severity.INFO: "info"}
_LOGGERS_THAT_QUOTE_URLS = ("apprise", "urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager")


class Failure(Enum):
    UNAVAILABLE = auto()  # no message would have got through
    REFUSED = auto()  # the service has read this one, and said no
    UNANSWERED = auto()  # it may have arrived
    UNEXPLAINED = auto()


class DeliveryError(KmedriftError):
    """An alert did not reach its channel. `retry_after` is the seconds that the service has asked us to wait."""

    def __init__(self, message: str, failure: Failure = Failure.UNAVAILABLE, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.failure, self.retry_after = failure, retry_after


def check_channels(channels: ChannelSpec, connections: Connections | None = None) -> None:
    """Raise ConfigurationError for a channel whose URL is missing or that Apprise does not accept. Sends nothing."""
    for channel in parse_channels(channels):
        try:
            with _withheld_logs():
                _service(channel, connections)
        except DeliveryError as error:
            raise ConfigurationError(f"channel {channel.name}: {error}") from None


def takes_digests(channel: Channel, connections: Connections | None = None) -> bool:
    """Whether the channel is usable, and is no pager."""
    try:
        with _withheld_logs():
            return not services.is_pager(_service(channel, connections))
    except DeliveryError:
        return False


def send(alert: Alert, channel: Channel, connections: Connections | None = None) -> None:
    """Raise DeliveryError unless the service accepted the alert. A pager's test is resolved at once."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with _withheld_logs():
        service = _service(channel, connections)
    try:
        _notify(service, alert, TIMEOUT_SECONDS)
    except DeliveryError as error:
        if error.retry_after is None or error.retry_after > min(_MAX_PAUSE_SECONDS, deadline - time.monotonic() - 5):
            raise
        time.sleep(error.retry_after)
        _notify(service, alert, deadline - time.monotonic())
    if alert.kind == AlertKind.TEST and services.is_pager(service):
        send(replace(alert, kind=AlertKind.RESOLVED), channel, connections)


def _notify(service: Any, alert: Alert, seconds: float) -> None:
    import apprise

    services.prepare(service, alert)
    service.socket_read_timeout = seconds  # after Apprise's own 4 s, a slow service would get the alert on every try
    with _withheld_logs() as warnings, recorded(service) as exchanges:
        sent = apprise.Apprise(service).notify(
            title=alert.title,
            body=services.body_for(service, alert),
            notify_type="success" if alert.kind == AlertKind.RESOLVED else _NOTIFY_TYPES[alert.severity],
            body_format="text",  # has Apprise escape markup, so that a level named <!channel> calls nobody
            timeout=seconds,
        )
    if not sent:
        raise _failure(exchanges, warnings)


def _service(channel: Channel, connections: Connections | None) -> Any:
    import apprise

    try:
        url = channel.url(connections)
    except KmedriftError as error:
        raise DeliveryError(str(error)) from None
    except Exception as error:  # from the caller's look-up, whose message may quote a secret
        raise DeliveryError(f"its connection could not be read ({type(error).__name__})") from None
    asset = apprise.AppriseAsset(app_id="kmedrift", app_desc="kmedrift", image_url_mask="", image_url_logo="")
    try:
        service = apprise.Apprise.instantiate(url, asset=asset)
    except ValueError:
        service = None
    if service is None:
        hint = "; a JSON webhook is written json://host/path, or jsons:// for HTTPS" if url.startswith("http") else ""
        raise DeliveryError(f"Apprise does not accept its URL{hint}")
    return service


@contextmanager
def _withheld_logs() -> Iterator[list[str]]:
    """Collect the warnings of Apprise, and keep its records from every handler: they show the URL's secret parts."""
    warnings: list[str] = []

    def withhold(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return False

    loggers = [logging.getLogger(name) for name in _LOGGERS_THAT_QUOTE_URLS]
    for logger in loggers:
        logger.addFilter(withhold)
    try:
        yield warnings
    finally:
        for logger in loggers:
            logger.removeFilter(withhold)


def _failure(exchanges: Sequence[Exchange], warnings: Sequence[str]) -> DeliveryError:
    """Why a delivery failed, in words of our own, since Apprise's may quote the URL."""
    failed = next((each for each in reversed(exchanges) if each.status is None or each.status >= 300), None)
    if failed is None:
        if re.search("connection error|timed out|timeout", " ".join(warnings), re.IGNORECASE):
            return DeliveryError("the service could not be reached, or did not answer in time")
        return DeliveryError("the service did not accept the message", Failure.UNEXPLAINED)
    if not failed.is_sent:
        return DeliveryError("the service could not be reached")
    if failed.status is None:
        return DeliveryError("the service did not answer in time", Failure.UNANSWERED)
    failure = Failure.REFUSED if 400 <= failed.status < 500 else Failure.UNEXPLAINED
    if failed.status in _TRANSIENT_STATUSES or failed.retry_after is not None:
        failure = Failure.UNAVAILABLE
    return DeliveryError(f"the service answered HTTP {failed.status}", failure, failed.retry_after)
