"""One attempt to send one alert to one channel."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kmedrift.alerts.channels import Channel, ChannelSpec, Connections, parse_channels
from kmedrift.alerts.messages import Alert, AlertKind, Severity, shorten
from kmedrift.errors import ConfigurationError, KmedriftError

TIMEOUT_SECONDS = 15

_NOTIFY_TYPES: dict[str, str] = {Severity.CRITICAL: "failure", Severity.WARNING: "warning", Severity.INFO: "info"}
_LOGGERS_THAT_QUOTE_URLS = ("apprise", "urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager")


class DeliveryError(KmedriftError):
    """An alert did not reach its channel."""


def check_channels(channels: ChannelSpec, connections: Connections | None = None) -> None:
    """Raise ConfigurationError for a channel whose URL is missing or that Apprise does not accept. Sends nothing."""
    for channel in parse_channels(channels):
        try:
            with _withheld_logs():
                _service(channel, connections)
        except DeliveryError as error:
            raise ConfigurationError(f"channel {channel.name}: {error}") from None


def send(alert: Alert, channel: Channel, connections: Connections | None = None) -> None:
    """Raise DeliveryError unless the service accepted the alert."""
    import apprise

    with _withheld_logs() as logs:
        service = _service(channel, connections)
        _tie_to_incident(service, alert)
        sent = apprise.Apprise(service).notify(
            title=alert.title,
            # Apprise does not keep to its services' limits, and some of them get the title as part of the body.
            body=shorten(alert.body, max(service.body_maxlen - len(alert.title) - 4, 80)),
            notify_type="success" if alert.kind == AlertKind.RESOLVED else _NOTIFY_TYPES[alert.severity],
            body_format="text",  # has Apprise escape markup, so that a level named <!channel> calls nobody
            timeout=TIMEOUT_SECONDS,
        )
    if not sent:
        raise DeliveryError(_cause(logs))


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


def _tie_to_incident(service: Any, alert: Alert) -> None:
    from apprise.plugins.custom_json import NotifyJSON
    from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction

    if isinstance(service, NotifyPagerDuty):
        service.dedup = service.dedup or alert.thread
        service.action = PagerDutyAction.MAP
    elif isinstance(service, NotifyJSON):
        fields = {name: getattr(alert, name) for name in ("monitor", "severity", "incident_id", "batch_key", "thread")}
        service.payload_extras = {"event": alert.kind, **fields, **service.payload_extras}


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


def _cause(warnings: list[str]) -> str:
    """Why a delivery failed, in words of our own, since Apprise's may quote the URL."""
    text = " ".join(warnings)
    if status := re.search(r"error=(\d{3})\b", text):
        return f"the service answered HTTP {status[1]}"
    if re.search("connection error|timed out|timeout", text, re.IGNORECASE):
        return "the service could not be reached, or did not answer in time"
    return "the service did not accept the message"
