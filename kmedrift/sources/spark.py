"""A Spark data frame as chunks. Executors run the same functions as the local path, and send back only their sums."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PySparkException
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from kmedrift.errors import InputError
from kmedrift.sources.chunks import ArrowChunks, chunk_rows, evenly, size_of
from kmedrift.sources.names import Selection, refuse_too_many
from kmedrift.tables.large import Answer
from kmedrift.times import parse_zone

FAN_IN = 16  # the most answers that one process adds up, the driver included
_WHERE = "the Spark data frame"
_CHANGED = "changed while it was being read"
_PROBED_ROWS = 256
_JAVA_ZONES = {
    **{"Z": "UTC", "UT": "UTC", "PST": "America/Los_Angeles", "CST": "America/Chicago", "ECT": "Europe/Paris"},
    **{"IST": "Asia/Kolkata", "CTT": "Asia/Shanghai", "JST": "Asia/Tokyo", "AET": "Australia/Sydney"},
}
# Answers travel as the functions themselves do, in Spark's own encoding and only within its job.
_WIRE = CPickleSerializer()


def open_spark(frame: Any, selection: Selection, *, whole: bool) -> pa.Table | SparkChunks:
    if not isinstance(frame, DataFrame) or frame.isStreaming:
        raise InputError("of Spark's objects only a batch data frame can be tested: for a stream, use foreachBatch")
    with _explaining_errors():
        chosen = selection.choose(frame.columns, _WHERE)
        refuse_too_many(chosen, _WHERE)
        frame = _pinned(frame.select([_as_arrow_type(frame, old).alias(new) for old, new in chosen.items()]), frame)
        zone = _arrow_zone(frame.sparkSession.conf.get("spark.sql.session.timeZone"))
        counts = dict(frame.groupBy(sql.spark_partition_id()).count().collect())
        first = frame.limit(_PROBED_ROWS).toArrow()
        row_bytes = max(size_of(first), 1) / max(len(first), 1)
        chunks = SparkChunks(frame, frame.columns, counts, sum(counts.values()), row_bytes, zone)
        return _in_zone(frame.toArrow(), zone) if whole or chunks.rows <= chunks.sample_rows else chunks


@dataclass
class SparkChunks(ArrowChunks):
    frame: DataFrame
    columns: list[str]
    counts: dict[int, int]  # the rows of each partition that has any
    rows: int
    row_bytes: float
    zone: str

    @property
    def sample_rows(self) -> int:
        return super().sample_rows // 2  # it passes through the driver's Java heap, of 1 GB by default

    def fold_tables(
        self,
        function: Callable[[pa.Table, int], Answer],
        add: Callable[[Answer, Answer], Answer],
        columns: Sequence[str] | None = None,
        advance: Callable[[int], None] | None = None,
    ) -> Answer:
        counts, size, zone = self.counts, chunk_rows(self.row_bytes), self.zone
        partitions = sorted(counts)
        starts = dict(zip(partitions, accumulate((counts[each] for each in partitions), initial=0), strict=False))

        def fold_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            partition = TaskContext.get().partitionId()  # type: ignore[union-attr]
            total, done = None, 0
            for table in evenly(map(pa.table, batches), size):
                if done + len(table) <= counts.get(partition, 0):
                    answer = function(_in_zone(table, zone), starts[partition] + done)
                    total = answer if total is None else add(total, answer)
                done += len(table)
            if done != counts.get(partition, 0):
                raise InputError(_CHANGED)
            if done:
                yield _message(partition, done, total)

        def merge(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            total, done = None, 0
            for batch in batches:
                for rows, answer in zip(batch["rows"].to_pylist(), batch["answer"], strict=True):
                    answer = _WIRE.loads(answer.as_py())
                    total, done = answer if total is None else add(total, answer), done + rows
            if done:
                yield _message(TaskContext.get().partitionId(), done, total)  # type: ignore[union-attr]

        schema = "sender long, rows long, answer binary"
        frame = self.frame if columns is None else self.frame.select([_column(name) for name in columns])
        answers, senders = frame.mapInArrow(fold_partition, schema), len(counts)
        while senders > FAN_IN:
            senders = math.ceil(senders / FAN_IN)
            answers = answers.repartition(senders, "sender").mapInArrow(merge, schema)
        with _explaining_errors():
            arrived = sorted(answers.collect(), key=lambda row: row.sender)
        if sum(row.rows for row in arrived) != self.rows:
            raise _changed()
        if advance:
            advance(self.rows)
        return reduce(add, (_WIRE.loads(arrived.pop(0).answer) for _ in range(len(arrived))))

    def repeats(self, key: Sequence[str]) -> int:
        keys = self.frame.select([_column(name).alias(f"k{at}") for at, name in enumerate(key)]).dropna()
        with _explaining_errors():
            return keys.groupBy(keys.columns).count().agg(sql.sum(sql.col("count") - 1)).first()[0] or 0  # type: ignore[index]


def _pinned(frame: DataFrame, original: DataFrame) -> DataFrame:
    """Every pass must see the same rows in the same partitions. After a shuffle or from a database, it would not."""
    with redirect_stdout(io.StringIO()) as plan:
        frame.explain()
    is_unsteady = "Exchange" in plan.getvalue() or "JDBC" in plan.getvalue()
    return frame.localCheckpoint() if is_unsteady and not original.is_cached else frame


def _column(name: str) -> Any:
    return sql.col("`" + name.replace("`", "``") + "`")


def _as_arrow_type(frame: DataFrame, name: str) -> Any:
    if type(frame.schema[name].dataType).__name__ != "VectorUDT":
        return _column(name)
    from pyspark.ml.functions import vector_to_array

    return sql.when(_column(name).isNotNull(), vector_to_array(_column(name)))


def _arrow_zone(name: str) -> str:
    """Java also writes a fixed offset as GMT+08:00, UTC+8, +0800 or Z, and has short names of its own."""
    fixed = re.fullmatch(r"(?:GMT|UTC|UT)?([+-])(\d\d?):?(\d\d)?(?::?\d\d)?", name)
    if fixed:
        return f"{fixed[1]}{int(fixed[2]):02}:{fixed[3] or '00'}"
    return parse_zone(_JAVA_ZONES.get(name, name)).key


def _in_zone(table: pa.Table, zone: str) -> pa.Table:
    """Days begin where the Spark session's do."""
    for at, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type) and field.type.tz:
            table = table.set_column(at, field.name, table[at].cast(pa.timestamp(field.type.unit, zone)))
    return table


def _message(sender: int, rows: int, answer: object) -> pa.RecordBatch:
    return pa.record_batch({"sender": [sender], "rows": [rows], "answer": [_WIRE.dumps(answer)]})


def _changed() -> InputError:
    return InputError(f"{_WHERE} {_CHANGED}: cache() or checkpoint() it first")


@contextmanager
def _explaining_errors() -> Iterator[None]:
    """Spark's own message runs to pages, and may quote a cell."""
    from py4j.protocol import Py4JError

    try:
        yield
    except (PySparkException, Py4JError) as error:
        if _CHANGED in str(error):
            raise _changed() from None
        if "No module named 'kmedrift" in str(error):
            raise InputError("Spark's executors cannot import kmedrift: install it where they run") from None
        condition = error.getCondition() if isinstance(error, PySparkException) else None
        cause = condition or type(error).__name__
        raise InputError(f"cannot read {_WHERE}: its job failed ({cause}); Spark's log has the details") from None
