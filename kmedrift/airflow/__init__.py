"""The Airflow provider. docs/airflow.md is its manual."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kmedrift.airflow.groups import DriftTaskGroup
    from kmedrift.airflow.hooks import DriftStoreHook
    from kmedrift.airflow.operators import DriftBranchOperator, HSICOperator, MMDDriftOperator, ReferenceOperator

# Loaded on first use, because Airflow imports this package for its entry point before it is configured.
_LAZY = {
    "DriftStoreHook": "hooks",
    "DriftTaskGroup": "groups",
    **dict.fromkeys(("DriftBranchOperator", "HSICOperator", "MMDDriftOperator", "ReferenceOperator"), "operators"),
}

__all__ = [
    "DriftBranchOperator",
    "DriftStoreHook",
    "DriftTaskGroup",
    "HSICOperator",
    "MMDDriftOperator",
    "ReferenceOperator",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if find_spec("airflow") is None:
        raise ImportError("kmedrift.airflow needs Airflow: install kmedrift with its `airflow` extra")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
