"""A window as conditions in the time column's own form, so that an index or the table's partitions serve it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from kmedrift.errors import InputError
from kmedrift.sources.definitions import Window
from kmedrift.sources.sql.statements import Relation, bound
from kmedrift.sources.windows import as_date, as_instant, as_number, days_around
from kmedrift.tables.dates import DAY_NUMBER, ISO_DATE, PER_SECOND, read_times, time_unit, written_zone

Bounds = tuple[datetime | None, datetime | None]
Condition = sa.ColumnElement[bool]

_EXAMPLES = 100
_MYSQL_TIMESTAMP = 7  # in the client protocol
_BIGQUERY_EXAMPLES = {"DATE": date.min, "DATETIME": datetime.min, "TIMESTAMP": datetime.min.replace(tzinfo=UTC)}


def is_mysql_timestamp(connection: sa.Connection, relation: Relation, name: str) -> bool:
    """It is an instant, but is sent and compared on the session's clock, without a zone."""
    return connection.dialect.name in ("mysql", "mariadb") and relation.types[name] == _MYSQL_TIMESTAMP


def within(connection: sa.Connection, relation: Relation, name: str, window: Window) -> Condition:
    column: sa.ColumnClause = sa.column(name)
    if is_mysql_timestamp(connection, relation, name):
        seconds = _between(sa.func.unix_timestamp(column), window.bounds(), lambda at: as_instant(at).timestamp())
        return _between(column, days_around(window), lambda at: at) & seconds
    examples = _examples(connection, relation, column, window)
    if not examples:
        return sa.false()
    if times := [each for each in examples if isinstance(each, date)]:
        return _between(column, window.bounds(), _like(times[0]))
    if 2 * sum(isinstance(each, str) and bool(ISO_DATE.match(each)) for each in examples) > len(examples):
        return _iso_within(connection, relation.rows, column, window)

    read_times(window.column, pd.Series(examples, dtype=object))  # refuses what is no time
    numbers = pd.to_numeric(pd.Series(examples, dtype=object), errors="coerce").to_numpy("float64")
    if np.isnan(numbers).all():
        raise InputError(f"the time column {window.column!r} holds text that is not ISO: convert it in a query")
    if not (numbers > 0).any():  # placeholders, which do not show the unit
        positive = column > ("0" if isinstance(examples[0], str) else 0)
        numbers = np.array(_first(connection, relation.rows.where(positive), column, 1), "float64")
    unit = time_unit(numbers) or "s"
    if not isinstance(examples[0], str):
        return _between(column, window.bounds(), lambda at: as_number(at, unit))
    digits = len(str(int(np.nanmax(numbers, initial=0))))
    return _between(column, window.bounds(), lambda at: str(as_number(at, unit)).zfill(digits))


def _examples(connection: sa.Connection, relation: Relation, column: sa.ColumnClause, window: Window) -> Sequence[Any]:
    """Values that show the column's form. BigQuery bills a whole column for them, unless they are near the window."""
    if connection.dialect.name != "bigquery":
        return _first(connection, relation.rows, column, _EXAMPLES)
    kind, days = relation.types[column.name], days_around(window)
    if kind in _BIGQUERY_EXAMPLES:
        return [_BIGQUERY_EXAMPLES[kind]]
    is_text = kind.upper() == "STRING"
    near = [_between(column, days, _iso)] if is_text else []
    for unit in (DAY_NUMBER, *PER_SECOND):
        near.append(_between(column, days, lambda at: str(as_number(at, unit)) if is_text else as_number(at, unit)))  # noqa: B023
    return _first(connection, relation.rows.where(sa.or_(*near)), column, _EXAMPLES)


def _first(connection: sa.Connection, rows: sa.Select, column: sa.ColumnClause, count: int) -> Sequence[Any]:
    return connection.scalars(rows.add_columns(column).where(column.is_not(None)).limit(count)).all()


def _like(example: date) -> Callable[[datetime], date]:
    if not isinstance(example, datetime):
        return as_date
    return as_instant if example.tzinfo else lambda at: at.replace(tzinfo=None)


def _iso_within(connection: sa.Connection, rows: sa.Select, column: sa.ColumnClause, window: Window) -> Condition:
    """ISO text sorts by time within one zone, so each zone that the column has gets the bounds on its own clock."""
    near = _between(column, days_around(window), _iso)
    clock = sa.func.replace(column, bound("T"), bound(" "))
    is_zoned = sa.or_(*(column.like(bound(each)) for each in ("%Z", "%UTC", "%GMT", "%:%+%", "%:%-%")))
    cases = [~is_zoned & _between(clock, window.bounds(), _iso)]
    unseen = [near, is_zoned]
    while found := _first(connection, rows.where(*unseen), column, 1):
        if (zone := written_zone(found[0])) is None:
            raise InputError(f"the time column {window.column!r} holds an unknown zone: convert it in a query")
        ending, offset = zone
        has_ending = column.like(bound(f"%:%{ending}"))
        start, end = (at and as_instant(at) + offset for at in window.bounds())
        cases.append(has_ending & _between(clock, (start, end), _iso))
        unseen.append(~has_ending)
    return near & sa.or_(*cases)


def _iso(at: datetime) -> str:
    """Without zeros at its end, since a shorter text of the same time would sort before it."""
    text = at.replace(tzinfo=None).isoformat(" ")
    return text.rstrip("0") if at.microsecond else text.removesuffix(":00").removesuffix(" 00:00")


def _between(values: sa.ColumnElement, bounds: Bounds, written: Callable[[datetime], Any]) -> Condition:
    start, end = bounds
    condition: Condition = values >= bound(written(start)) if start else values.is_not(None)
    return condition & (values < bound(written(end))) if end else condition
