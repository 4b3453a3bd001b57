"""The active batch of a validation: its rows, and what Great Expectations knows of its identity."""

from __future__ import annotations

import os
from datetime import date
from typing import Any

from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine, SparkDFExecutionEngine, SqlAlchemyExecutionEngine

from kmedrift.errors import ConfigurationError
from kmedrift.sources import FileSource, SqlSource

# The arguments of `pandas.read_csv` that a `FileSource` has too.
_CSV_OPTIONS = {"sep": "delimiter", **{name: name for name in ("delimiter", "encoding", "decimal", "date_format")}}


def rows(engine: Any, domain: dict[str, Any]) -> Any:
    """The rows that meet the row condition, as something `read_table` takes."""
    if not isinstance(engine, PandasExecutionEngine | SqlAlchemyExecutionEngine | SparkDFExecutionEngine):
        raise ConfigurationError("kmedrift's expectations need a pandas, SQL or Spark data source")
    table, _, _ = engine.get_compute_domain(domain, MetricDomainTypes.TABLE)
    return SqlSource(engine.engine, query=table) if isinstance(engine, SqlAlchemyExecutionEngine) else table


def csv_file(engine: Any, domain: dict[str, Any]) -> FileSource | None:
    """The local CSV file that is the whole batch, if no option asks for what only pandas does.

    Read as a reference is, it keeps what pandas loses: the label NA, leading zeros, the digits of long codes.
    """
    spec = dict(engine.batch_manager.active_batch.batch_spec or {})
    if not isinstance(engine, PandasExecutionEngine) or spec.get("reader_method") != "read_csv":
        return None
    options = dict(spec.get("reader_options") or {})
    path = options.pop("filepath_or_buffer", spec.get("path"))
    is_whole = not (domain.get("row_condition") or spec.get("partitioner_method") or spec.get("sampling_method"))
    is_plain = all(name in _CSV_OPTIONS and isinstance(value, str) for name, value in options.items())
    given = {_CSV_OPTIONS.get(name, name): value for name, value in options.items()}
    is_pattern = is_plain and len(given.get("delimiter", ",")) > 1  # pandas takes a longer one for a pattern
    is_local = isinstance(path, str | os.PathLike) and os.path.isfile(path)
    return FileSource(path, format="csv", **given) if is_whole and is_plain and is_local and not is_pattern else None


def asset_name(engine: Any) -> str:
    definition = engine.batch_manager.active_batch.batch_definition
    return f"{definition.datasource_name}.{definition.data_asset_name}"


def partition(engine: Any) -> tuple[str | None, date | None]:
    """The key and date of a yearly, monthly or daily batch. Other batch ids are the same for every load of an asset."""
    identifiers = dict(engine.batch_manager.active_batch.batch_definition.batch_identifiers or {})
    # SQL sources list the parts under the name of their column.
    parts = next((each for each in identifiers.values() if isinstance(each, dict)), identifiers)
    if "year" not in parts:
        return None, None
    start = date(*(int(parts.get(name, 1)) for name in ("year", "month", "day")))
    # A month and its first day begin together, so a key has only the parts that the batch has.
    return "-".join(start.isoformat().split("-")[: 1 + ("month" in parts) + ("day" in parts)]), start
