"""Writing and reading a result, with its kernels, findings, metrics and artifacts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from kmedrift.errors import StoreError
from kmedrift.store import metrics, schema
from kmedrift.store.schema import results
from kmedrift.verdicts import Finding, Verdict

_RESULT_COLUMNS = (
    *("status", "reason", "test", "rule", "statistic", "pvalue", "alpha", "effect_size", "n_resamples", "seed"),
    *("reference_rows", "batch_rows", "reference_rows_used", "batch_rows_used", "version"),
)
_PARTS = {
    "kernels": (schema.kernels, ("family", "columns", "bandwidth", "chosen_by", "spec")),
    "findings": (
        schema.findings,
        ("columns", "column_name", "kind", "pvalue", "effect_size", "description", "segment"),
    ),
}


def add(connection: sa.Connection, result: Verdict, artifacts: Mapping[str, bytes], **batch: Any) -> int:
    """Store a result. `batch` holds the other columns of its row."""
    fields = result.to_dict()
    parts = {name: fields.pop(name) for name in _PARTS}
    low, high = fields.pop("effect_interval") or (None, None)
    row = _to_row(fields, _RESULT_COLUMNS) | batch
    row |= {"effect_low": low, "effect_high": high, "passes": result.passes, "failing": not result.passes}
    row["unusualness"] = result.unusualness
    result_id: int = connection.execute(results.insert().returning(results.c.id), row).scalar_one()
    for name, own in parts.items():
        _add_parts(connection, result_id, name, own)
    metrics.add(connection, result_id, result.metrics)
    for name, content in artifacts.items():
        connection.execute(schema.artifacts.insert(), {"result_id": result_id, "name": name, "content": content})
    return result_id


def replace_findings(connection: sa.Connection, result_id: int, findings: Sequence[Finding]) -> None:
    connection.execute(schema.findings.delete().where(schema.findings.c.result_id == result_id))
    _add_parts(connection, result_id, "findings", [each.to_dict() for each in findings])


def supersede(connection: sa.Connection, result_id: int, now: datetime) -> None:
    connection.execute(results.update().where(results.c.id == result_id).values(superseded_at=now))


def forget(connection: sa.Connection, result_id: int) -> None:
    """Delete a result's snapshot, so that no reference is made of it."""
    row = results.c.id == result_id
    sample = sa.select(results.c.snapshot_id).where(row)
    connection.execute(schema.snapshots.delete().where(schema.snapshots.c.id.in_(sample)))
    connection.execute(results.update().where(row).values(snapshot_id=None))


def count_failure(connection: sa.Connection, result_id: int, failed_runs: int, run_id: str | None) -> None:
    """Note that another run has ended as the stored one did."""
    latest = {"run_id": run_id} if run_id else {}
    connection.execute(results.update().where(results.c.id == result_id).values(failed_runs=failed_runs, **latest))


def find_same(connection: sa.Connection, monitor: str, batch_time: datetime, digest: str) -> int | None:
    return connection.scalar(sa.select(results.c.id).filter_by(monitor=monitor, batch_time=batch_time, digest=digest))


def load(connection: sa.Connection, result_id: int) -> Verdict:
    row = connection.execute(results.select().where(results.c.id == result_id)).mappings().first()
    if row is None:
        raise StoreError(f"the store has no result {result_id}")
    fields = _from_row(row, _RESULT_COLUMNS)
    fields["effect_interval"] = None if row["effect_low"] is None else (row["effect_low"], row["effect_high"])
    for name, (table, typed) in _PARTS.items():
        rows = connection.execute(table.select().where(table.c.result_id == result_id).order_by(table.c.position))
        fields[name] = [_from_row(each, typed) for each in rows.mappings()]
    for finding in fields["findings"]:
        del finding["column_name"]
    return Verdict.from_dict(fields)


def findings_of(connection: sa.Connection, result_ids: Sequence[int]) -> dict[int, list[Finding]]:
    table, typed = _PARTS["findings"]
    found: dict[int, list[Finding]] = {each: [] for each in result_ids}
    query = table.select().where(table.c.result_id.in_(result_ids)).order_by(table.c.position)
    for row in connection.execute(query).mappings() if result_ids else ():
        found[row["result_id"]].append(Finding.from_dict(_from_row(row, tuple(set(typed) - {"column_name"}))))
    return found


def artifact(connection: sa.Connection, result_id: int, name: str) -> bytes | None:
    table = schema.artifacts
    return connection.scalar(sa.select(table.c.content).where(table.c.result_id == result_id, table.c.name == name))


def _add_parts(connection: sa.Connection, result_id: int, name: str, parts: Sequence[Mapping[str, Any]]) -> None:
    table, typed = _PARTS[name]
    if name == "findings":
        parts = [{**each, "column_name": next(iter(each["columns"]), None)} for each in parts]
    if rows := [_to_row(part, typed) | {"result_id": result_id, "position": i} for i, part in enumerate(parts, 1)]:
        connection.execute(table.insert(), rows)


def _to_row(fields: Mapping[str, Any], typed: tuple[str, ...]) -> dict[str, Any]:
    details = {name: value for name, value in fields.items() if name not in typed}
    return {name: fields[name] for name in typed} | {"details": details}


def _from_row(row: sa.RowMapping, typed: tuple[str, ...]) -> dict[str, Any]:
    return {name: row[name] for name in typed} | row["details"]
