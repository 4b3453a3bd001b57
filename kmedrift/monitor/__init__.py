"""One definition of a monitor and one path for every adapter: `evaluate` writes nothing, `record` stores and alerts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kmedrift.alerts import check_channels
from kmedrift.checks.independence.options import HSIC
from kmedrift.checks.mmd.options import MMD
from kmedrift.monitor.definition.monitor import Fixed, Monitor, Rolling
from kmedrift.monitor.outcome import Outcome, Receipt
from kmedrift.monitor.runs.evaluation import evaluate
from kmedrift.monitor.runs.recording import record, run

if TYPE_CHECKING:
    from kmedrift.monitor.analysis.batches import predict_metric, similar_batches
    from kmedrift.monitor.incidents.delivery import flush
    from kmedrift.monitor.incidents.muting import end_mute, list_mutes, mute
    from kmedrift.monitor.incidents.on_call import acknowledge, close_incident, label_incident, list_incidents, snooze
    from kmedrift.monitor.references.changes import create_reference, list_references, promote, roll_back

# These import SQLAlchemy, which parsing a DAG file or a comparison without a store should not pay for.
_LAZY = {
    "flush": "incidents.delivery",
    **dict.fromkeys(("end_mute", "list_mutes", "mute"), "incidents.muting"),
    **dict.fromkeys(("predict_metric", "similar_batches"), "analysis.batches"),
    **dict.fromkeys(
        ("acknowledge", "close_incident", "label_incident", "list_incidents", "snooze"), "incidents.on_call"
    ),
    **dict.fromkeys(("create_reference", "list_references", "promote", "roll_back"), "references.changes"),
}

__all__ = [
    "HSIC",
    "MMD",
    "Fixed",
    "Monitor",
    "Outcome",
    "Receipt",
    "Rolling",
    "acknowledge",
    "check_channels",
    "close_incident",
    "create_reference",
    "end_mute",
    "evaluate",
    "flush",
    "label_incident",
    "list_incidents",
    "list_mutes",
    "list_references",
    "mute",
    "predict_metric",
    "promote",
    "record",
    "roll_back",
    "run",
    "similar_batches",
    "snooze",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
