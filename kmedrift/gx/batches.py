"""The active batch of a validation: its rows, and what Great Expectations knows of its identity."""

from __future__ import annotations

from datetime import date
from typing import Any

from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine, SparkDFExecutionEngine, SqlAlchemyExecutionEngine

from kmedrift.errors import ConfigurationError
from kmedrift.sources import SqlSource


def rows(engine: Any, domain: dict[str, Any]) -> Any:
    """The rows that meet the row condition, as something `read_table` takes."""
    if not isinstance(engine, PandasExecutionEngine | SqlAlchemyExecutionEngine | SparkDFExecutionEngine):
        raise ConfigurationError("kmedrift's expectations need a pandas, SQL or Spark data source")
    table, _, _ = engine.get_compute_domain(domain, MetricDomainTypes.TABLE)
    return SqlSource(engine.engine, query=table) if isinstance(engine, SqlAlchemyExecutionEngine) else table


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
