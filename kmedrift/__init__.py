"""A drift monitor for data pipelines, built on kernel two-sample (MMD) and independence (HSIC) tests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kmedrift.errors import ConfigurationError, InputError, KmedriftError, StoreError
from kmedrift.results import Finding, KernelChoice, Result, Rule, Status
from kmedrift.version import __version__

if TYPE_CHECKING:
    from kmedrift.api import compare
    from kmedrift.explaining import herd, witness
    from kmedrift.kernel_tests import KernelTestResult, hsic_test, mmd_test
    from kmedrift.ranking import rank_columns

# Loaded on first use, because Airflow imports this package each time it parses a DAG file.
_LAZY = {
    "KernelTestResult": "kmedrift.kernel_tests",
    "compare": "kmedrift.api",
    "herd": "kmedrift.explaining",
    "hsic_test": "kmedrift.kernel_tests",
    "mmd_test": "kmedrift.kernel_tests",
    "rank_columns": "kmedrift.ranking",
    "witness": "kmedrift.explaining",
}

__all__ = [
    "ConfigurationError",
    "Finding",
    "InputError",
    "KernelChoice",
    "KernelTestResult",
    "KmedriftError",
    "Result",
    "Rule",
    "Status",
    "StoreError",
    "__version__",
    "compare",
    "herd",
    "hsic_test",
    "mmd_test",
    "rank_columns",
    "witness",
]


def __getattr__(name: str) -> Any:
    if name == "kernels":
        return import_module("kmedrift.kernels")
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'kmedrift' has no attribute {name!r}")
