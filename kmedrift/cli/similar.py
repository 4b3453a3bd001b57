"""`kmedrift similar`: the earlier batches and incidents that are most like a batch."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict
from datetime import datetime

from kmedrift.cli import monitor_options
from kmedrift.cli.output import print_json, print_table, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("monitor", metavar="MONITOR", help="a monitor's name, or its YAML file")
    parser.add_argument("--batch-key", metavar="KEY", help="default: the latest batch")
    parser.add_argument("--count", type=int, default=5, help="of batches, and of incidents (default: 5)")
    monitor_options.add_store(parser)
    monitor_options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.monitor.analysis.batches import similar_batches

    monitor = monitor_options.monitor_from(arguments.monitor)
    with monitor_options.store_of(arguments, monitor) as store:
        found = similar_batches(monitor, arguments.batch_key, count=arguments.count, store=store)
    if arguments.json:
        print_json(json.loads(json.dumps(asdict(found), default=datetime.isoformat)))
    elif not found.batches:
        print(printable(f"No batch came before {found.batch_key}."))
    else:
        print(printable(f"Batches most like {found.batch_key}. Two typical batches are about 1 apart."), end="\n\n")
        rows = [(each.batch_key, each.distance, each.status, each.differs_most_in) for each in found.batches]
        print_table(("Batch", "Distance", "Status", "Differs most in"), rows)
        past = [(each.incident, each) for each in found.incidents if each.incident]
        if past:
            print()
            cells = [(i.id, e.distance, e.batch_key, i.resolution or "open", i.summary, i.note) for i, e in past]
            print_table(("Incident", "Distance", "Batch", "State", "What happened", "Note"), cells)
    return 0
