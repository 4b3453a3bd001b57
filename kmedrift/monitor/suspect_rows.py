"""Reading a batch again, to write out the rows that its findings are about."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.explain.sample import Explanation, is_about_rows
from kmedrift.explain.suspects import Batch, Picker, plain_picker, witness_picker
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.runs.evaluation import evaluate
from kmedrift.settings import Progress
from kmedrift.sources import FileSource, SqlSource, exporting, open_table
from kmedrift.sources.chunks import LocalChunks, chunk_rows, evenly
from kmedrift.sources.definitions import is_path
from kmedrift.sources.frames import from_arrow
from kmedrift.sources.locations import find_parts
from kmedrift.store import Store, monitors, results
from kmedrift.store.timeline import Timeline
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.tables.schema import Schema
from kmedrift.verdicts import Finding, Verdict

FINDING_COLUMN = "kmedrift_finding"
_RECENT_BATCHES = 400


@dataclass(frozen=True)
class Written:
    """`counts` has each finding's rows, or None where it points to none. The batch now has `batch_rows`."""

    verdict: Verdict
    counts: Sequence[int | None]
    rows: int
    batch_rows: int


def stored_verdict(store: Store, monitor: str, key: str | None) -> tuple[str, datetime, Verdict]:
    """With its batch's key and time. By default that of the latest batch that did not pass, or else the latest."""
    with store.read() as connection:
        monitors.require(connection, monitor)
        timeline = Timeline(connection, monitor)
        entries = [timeline.find(key)] if key is not None else timeline.latest(_RECENT_BATCHES)
        entry = max(filter(None, entries[::-1]), key=lambda each: not each.passes, default=None)
        if entry is None:
            raise ConfigurationError(f"the store has no result of monitor {monitor!r} for the batch {key!r}")
        return entry.batch_key, entry.batch_time, results.load(connection, entry.id)


def write_suspect_rows(
    monitor: Monitor,
    verdict: Verdict,
    path: Any,
    *,
    key: str,
    time: datetime,
    batch: Any = None,
    store: Store | None = None,
    progress: Progress | None = None,
) -> Written:
    """Write the batch's rows that the verdict's findings are about, with all their columns, as CSV or Parquet.

    `path` is local, or an object that can `open` itself. A finding without a plain condition needs its witness, for
    which a verdict from the `store` has its batch tested again.
    """
    format = exporting.format_of(str(path))
    if batch is None:
        time = time.astimezone(inputs.zone(monitor))
        batch = inputs.batch_source(monitor, key, time)
    _refuse_own_files(batch, path)
    table = open_table(replace(batch, sample=None) if isinstance(batch, SqlSource) else batch, monitor.settings)

    @cache
    def explanation() -> Explanation | None:
        if verdict.explanation is not None or store is None:
            return verdict.explanation
        return evaluate(monitor, batch, key=key, time=time, store=store).result.explanation

    pickers = {} if table.empty else _pickers(verdict.findings, table, monitor, explanation)
    counts, written, read = dict.fromkeys(pickers, 0), 0, 0

    def suspects() -> Iterator[pa.Table]:
        nonlocal written, read
        for frame, take in _chunks(table):
            picked = {position: pick(frame) for position, pick in pickers.items()}
            rows = np.flatnonzero(sum(picked.values(), np.zeros(len(frame), int)))
            told = [pc.if_else(each[rows], _told(verdict.findings[at]), None) for at, each in picked.items()]
            joined = pc.binary_join_element_wise(*told, "; ", null_handling="skip") if told else pa.array([], "string")
            counts.update({position: counts[position] + int(each.sum()) for position, each in picked.items()})
            written, read = written + len(rows), read + len(frame)
            yield take(rows).add_column(0, FINDING_COLUMN, joined)
            if progress:
                progress(read / max(len(table), 1))

    with tempfile.TemporaryFile(prefix="kmedrift-") as file:  # so that a failure leaves no file that looks complete
        exporting.write_rows(suspects(), file, format)
        file.seek(0)
        _save(file, path)
    return Written(verdict, [counts.get(at) for at in range(len(verdict.findings))], written, len(table))


def _pickers(
    findings: Sequence[Finding], table: AnyTable, monitor: Monitor, explanation: Callable[[], Explanation | None]
) -> dict[int, Picker]:
    schema = Schema.fit(table, replace(monitor.settings, roles={}))  # a fault may have made a given role impossible
    batch = Batch(schema, sample_of(table), lambda: (frame for frame, _ in _chunks(table)), monitor.time_column)

    def picker(finding: Finding) -> Picker | None:
        return plain_picker(finding, batch) or (
            witness_picker(finding, explanation()) if is_about_rows(finding) else None
        )

    return {position: pick for position, finding in enumerate(findings) if (pick := picker(finding))}


def _chunks(table: AnyTable) -> Iterator[tuple[pd.DataFrame, Callable[[np.ndarray], pa.Table]]]:
    """Each as a frame, with the way to take some of its rows as they were read."""
    if not isinstance(table, LargeTable):
        yield table, lambda rows: exporting.as_table(table.iloc[rows])
    elif isinstance(table.chunks, LocalChunks):
        for chunk in evenly(table.chunks.read(None), chunk_rows(table.chunks.row_bytes)):
            yield from_arrow(chunk), chunk.take
    else:
        raise ConfigurationError("the rows of a large Spark batch stay in Spark: filter it by the findings' SQL")


def _told(finding: Finding) -> str:
    return f"{finding.description}, where {finding.segment}" if finding.segment else finding.description


def _refuse_own_files(batch: Any, path: Any) -> None:
    source = FileSource(batch) if is_path(batch) else batch
    if isinstance(source, FileSource) and "://" not in f"{source.path}{path}":
        target = Path(path).expanduser().resolve()
        owned = [str(source.path), *(part.path for part in find_parts(source))]
        if any(target.is_relative_to(Path(each).expanduser().resolve()) for each in owned):
            raise ConfigurationError(
                "the rows would be written over the batch, or among its files: choose another file"
            )


def _save(file: Any, path: Any) -> None:
    target = Path(path).expanduser() if isinstance(path, str | os.PathLike) and "://" not in str(path) else path
    if isinstance(target, str):
        raise ConfigurationError("the file for the rows must be local")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as saved:
            shutil.copyfileobj(file, saved)
    except OSError as error:
        raise InputError(
            f"cannot write {FileSource(path).describe()}: {error.strerror or type(error).__name__}"
        ) from None
