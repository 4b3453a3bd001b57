"""What Apprise's services need beyond a title and a body: a pager an incident's key, and a chat text that is inert."""

from __future__ import annotations

import re
import sys
from functools import partial
from typing import Any

from kmedrift.alerts.exchanges import requests
from kmedrift.alerts.messages import Alert, AlertKind, Digest, fitted

# Services are named after their module in `apprise.plugins`. For each pager, the attribute that identifies a page.
_PAGE_KEYS = {
    "amonit": "alias",
    "firehydrant": "dedup",
    "goalert": "dedup",
    "ilert": "dedup",
    "incidentio": "dedup",
    "jira": "alias",
    "opsgenie": "alias",
    "opsimate": "dedup",
    "pagerduty": "dedup",
    "pagertree": "thirdparty",
    "signl4": "external_id",
    "splunk": "entity_id",
    "squadcast": "dedup",
    "teampager": "dedup",
}
_ALERT_APIS = {"opsgenie": "OPSGENIE_API_LOOKUP", "jira": "JIRA_API_LOOKUP"}
_MAX_PAGERDUTY_SUMMARY = 1024
_VERBATIM = {"custom_form", "custom_json", "custom_xml", "email", *_PAGE_KEYS}
_RENDER_TEXT_AS_MARKDOWN = {"discord", "fluxer", "guilded", "mattermost"}

# The starts of @channel, <@123>, <users/all>, <at>...</at>, and the middle of a link that hides its address.
_MENTION_OR_LINK = re.compile(r"@(?=\S)|<(?=users/|at\b)|\](?=\()", re.IGNORECASE)
_MARKDOWN = re.compile(r"[\\*_~`|\[\]<>]")
_URL = re.compile(r"https?://\S+")
_ZERO_WIDTH_SPACE = "\u200b"


def is_pager(service: Any) -> bool:
    return _name(service) in _PAGE_KEYS


def prepare(service: Any, alert: Alert) -> None:
    """Tie the message to its incident, so that an update joins that page, and a recovery resolves it and no other."""
    name = _name(service)
    if name in _PAGE_KEYS:
        setattr(service, _PAGE_KEYS[name], alert.thread)
        service.action = "new" if name in _ALERT_APIS else "map"  # map: a success resolves, and all else raises
    if name in _ALERT_APIS:
        # In one request: the second for an alias would be dropped as a duplicate, and its responders with it.
        service.batch_size = service.default_batch_size
        if alert.kind == AlertKind.RESOLVED:
            service.send = partial(_close_by_alias, service)
    elif name == "custom_json":
        parts = {"alerts": list(map(_as_json, alert.parts))} if isinstance(alert, Digest) else {}
        service.payload_extras = {**_as_json(alert), **parts, **service.payload_extras}
    elif name == "workflows" and ".powerplatform." in service.host:
        service.power_automate = True  # these hosts have no other path


def body_for(service: Any, alert: Alert) -> str:
    """The body, in which a value of the data can call nobody, within the service's limit."""
    name = _name(service)
    # Apprise does not keep to its services' limits, and some of them get the title as part of the body.
    limit = _MAX_PAGERDUTY_SUMMARY if name == "pagerduty" else service.body_maxlen
    limit = room = max(limit - len(alert.title) - 4, 80)
    while len(body := _inert(name, fitted(alert, room))) > limit:
        room -= max((len(body) - limit) // 2, 1)
    return body


def _inert(name: str, body: str) -> str:
    if name not in _VERBATIM:
        body = _MENTION_OR_LINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", body)
    if name in _RENDER_TEXT_AS_MARKDOWN:
        body = _URL.sub(lambda url: url[0].replace("_", "%5F"), body)  # a backslash would become part of the link
        return _MARKDOWN.sub(r"\\\g<0>", body)
    # An Adaptive Card joins lines that no blank one parts.
    return re.sub(r"\n+", "\n\n", body) if name == "workflows" else body


def _as_json(alert: Alert) -> dict[str, Any]:
    fields = ("monitor", "severity", "incident_id", "batch_key", "thread")
    return {"event": alert.kind, **{name: getattr(alert, name) for name in fields}}


def _name(service: Any) -> str:
    return type(service).__module__.removeprefix("apprise.plugins.").partition(".")[0]


def _close_by_alias(service: Any, body: str, **_: Any) -> bool:
    """Apprise closes only what the same process has opened, and otherwise reports success without a request."""
    alerts = getattr(sys.modules[type(service).__module__], _ALERT_APIS[_name(service)])[service.region_name]
    try:
        response = requests.post(
            f"{alerts}/{service.alias}/close",
            params={"identifierType": "alias"},
            json={"source": service.app_desc, "note": body},
            headers={"Authorization": f"GenieKey {service.apikey}"},
            verify=service.verify_certificate,
            timeout=service.request_timeout,
        )
    except requests.RequestException:
        return False
    return response.status_code in (200, 202)
