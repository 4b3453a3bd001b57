"""`kmedrift predict`: a metric that arrives late, for the batches that do not have it yet."""

from __future__ import annotations

import argparse
import json

from kmedrift.cli import monitor_options
from kmedrift.cli.output import print_json, print_table, warn

_MOST_SHOWN = 30  # the latest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("monitor", metavar="MONITOR", help="a monitor's name, or its YAML file")
    parser.add_argument("metrics", metavar="FILE", help="a table with a row for each batch whose metric is known")
    parser.add_argument("--key", metavar="COLUMN", help="of batch keys or batch times (default: the first)")
    parser.add_argument("--metric", metavar="COLUMN", help="default: the last")
    monitor_options.add_store(parser)
    monitor_options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.errors import InputError
    from kmedrift.monitor.analysis.batches import predict_metric
    from kmedrift.sources import read_table
    from kmedrift.tables.selection import require_columns

    table = read_table(arguments.metrics)
    if table.shape[1] < 2:
        raise InputError("the metrics need a column of batch keys and one of values")
    key, metric = arguments.key or table.columns[0], arguments.metric or table.columns[-1]
    require_columns([key], list(table.columns), "--key")
    require_columns([metric], list(table.columns.drop(key)), "--metric")
    monitor = monitor_options.monitor_from(arguments.monitor)
    with monitor_options.store_of(arguments, monitor) as store:
        forecast = predict_metric(monitor, table.set_index(key)[metric], store=store)
    predictions, known = forecast.predictions, len(forecast.held_out)
    if arguments.json:
        records = json.loads(
            predictions.reset_index().to_json(orient="records", date_format="iso", double_precision=15)
        )
        figures = {name: getattr(forecast, name) for name in ("score", "error", "baseline_error")}
        print_json({"metric": metric, "known_batches": known, **figures, "predictions": records})
        return 0
    errors = f"mean error {forecast.error:.3g} against {forecast.baseline_error:.3g} for the average"
    print(f"Cross-validated on {known:,} batches: R² {forecast.score:.2f}, {errors}.\n")
    rows = [
        (row.Index, row.predicted, row.low, row.high, "unlike any known batch" if row.is_novel else "")
        for row in predictions.tail(_MOST_SHOWN).itertuples()
    ]
    if rows:
        print_table(("Batch", metric, "90% from", "to", ""), rows)
    if len(predictions) != len(rows) or not rows:
        print(f"... and {len(predictions) - len(rows)} earlier, which --json lists" if rows else "No batch lacks it.")
    if forecast.score < 0.1:
        warn("the batches' rows say next to nothing about this metric")
    return 0
