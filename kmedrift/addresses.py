"""The pages' addresses: relative, so that they hold under any prefix, and with names in the query, slashes and all."""

import hashlib
import re
from datetime import datetime
from urllib.parse import urlencode


def monitor_address(monitor: str, until: datetime | None = None) -> str:
    return "monitor?" + urlencode({"name": monitor} | ({"until": until.isoformat()} if until else {}))


def report_address(monitor: str, batch_key: str, result_id: int | None = None) -> str:
    return "report?" + urlencode(
        {"monitor": monitor, "batch": batch_key} | ({"result": result_id} if result_id else {})
    )


def action_address(incident_id: int) -> str:
    return "act?" + urlencode({"incident": incident_id})


def monitor_file(monitor: str) -> str:
    """In a static site, which is one flat folder."""
    return _file_name("monitor", monitor)


def report_file(monitor: str, batch_key: str, result_id: int) -> str:
    return _file_name("report", f"{monitor} {batch_key}", result_id)


def _file_name(kind: str, name: str, number: int | None = None) -> str:
    """The last part tells apart the names that differ only in case, or in what a file's name cannot hold."""
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:60].strip("-")
    unique = number or hashlib.sha256(name.encode()).hexdigest()[:12]
    return f"{kind}-{readable}-{unique}.html"
