"""The pages' addresses: relative, so that they hold under any prefix, and with names in the query, slashes and all."""

from datetime import datetime
from urllib.parse import urlencode


def monitor_address(monitor: str, until: datetime | None = None) -> str:
    return "monitor?" + urlencode({"name": monitor} | ({"until": until.isoformat()} if until else {}))


def report_address(monitor: str, batch_key: str, result_id: int | None = None) -> str:
    return "report?" + urlencode(
        {"monitor": monitor, "batch": batch_key} | ({"result": result_id} if result_id else {})
    )
