"""The way from an alert to its report, and to its batch's suspect rows."""

from __future__ import annotations

import os
import shlex
from typing import TYPE_CHECKING, Any

from kmedrift.addresses import report_address, report_file
from kmedrift.environment import VARIABLE
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.outcome import Outcome
from kmedrift.sources import FileSource
from kmedrift.verdicts import FindingKind, Verdict

if TYPE_CHECKING:
    from kmedrift.store import Store

_OF_NO_ROWS = (FindingKind.ROW_COUNT, FindingKind.REPEATED_BATCH, FindingKind.LOST_LEVEL, FindingKind.MORE)


def directions(outcome: Outcome, result_id: int) -> list[str]:
    lines, batch = [], (outcome.monitor, outcome.batch_key, result_id)
    if outcome.pages_url:
        lines.append(f"Report: {outcome.pages_url.rstrip('/')}/{report_address(*batch)}")
    elif outcome.site_url:
        lines.append(f"Report: {outcome.site_url.removesuffix('index.html').rstrip('/')}/{report_file(*batch)}")
    if outcome.rows_command and points_to_rows(outcome.result):
        lines.append(f"Rows: {outcome.rows_command}")
    return lines


def points_to_rows(result: Verdict) -> bool:
    return any(each.kind not in _OF_NO_ROWS for each in result.findings)


def rows_command(monitor: Monitor, batch: Any, reference: Any, key: str, store: Store | None) -> str | None:
    """None if no command could read the batch again. It holds no URL, as that may hold a secret."""
    if store is None or not (_local_path(batch) if batch is not None else monitor.file):
        return None
    words = ["kmedrift", "rows", monitor.file or monitor.name, _local_path(batch), f"--batch-key={key}"]
    if path := _local_path(reference):
        words += ["--reference", path]
    url = store.engine.url
    if isinstance(monitor.store, str) and VARIABLE.fullmatch(monitor.store):
        words += ["--store", monitor.store]
    elif url.get_backend_name() == "sqlite" and url.database:
        words += ["--store", os.path.abspath(url.database)]
    return shlex.join([*filter(None, words), "--out", "rows.csv"])


def _local_path(table: Any) -> str | None:
    path = table.path if isinstance(table, FileSource) and table == FileSource(table.path) else table
    return (
        os.path.abspath(os.path.expanduser(path))
        if isinstance(path, str | os.PathLike) and "://" not in str(path)
        else None
    )
