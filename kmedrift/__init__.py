"""A drift monitor for data pipelines, built on kernel two-sample (MMD) and independence (HSIC) tests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kmedrift.errors import ConfigurationError, InputError, KmedriftError, StoreError
from kmedrift.verdicts import Finding, KernelChoice, Rule, Status
from kmedrift.version import __version__

if TYPE_CHECKING:
    from kmedrift.api.comparing import compare
    from kmedrift.api.explaining import herd, witness
    from kmedrift.api.goodness_of_fit import ksd_test
    from kmedrift.api.kernel_tests import KernelTestResult, hsic_test, mmd_test
    from kmedrift.api.learned_tests import (
        LearnedTestResult,
        classifier_test,
        deep_kernel_test,
        learned_kernel_test,
        locations_test,
    )
    from kmedrift.api.ranking import rank_columns
    from kmedrift.api.summarising import summarise
    from kmedrift.results import Result

# Loaded on first use, because Airflow imports this package each time it parses a DAG file.
_LAZY = {
    "Result": "kmedrift.results",
    "KernelTestResult": "kmedrift.api.kernel_tests",
    "compare": "kmedrift.api.comparing",
    "herd": "kmedrift.api.explaining",
    "hsic_test": "kmedrift.api.kernel_tests",
    "ksd_test": "kmedrift.api.goodness_of_fit",
    "LearnedTestResult": "kmedrift.api.learned_tests",
    "classifier_test": "kmedrift.api.learned_tests",
    "deep_kernel_test": "kmedrift.api.learned_tests",
    "learned_kernel_test": "kmedrift.api.learned_tests",
    "locations_test": "kmedrift.api.learned_tests",
    "mmd_test": "kmedrift.api.kernel_tests",
    "rank_columns": "kmedrift.api.ranking",
    "summarise": "kmedrift.api.summarising",
    "witness": "kmedrift.api.explaining",
}

__all__ = [
    "ConfigurationError",
    "Finding",
    "InputError",
    "KernelChoice",
    "KernelTestResult",
    "KmedriftError",
    "LearnedTestResult",
    "Result",
    "Rule",
    "Status",
    "StoreError",
    "__version__",
    "classifier_test",
    "compare",
    "deep_kernel_test",
    "herd",
    "hsic_test",
    "ksd_test",
    "learned_kernel_test",
    "locations_test",
    "mmd_test",
    "rank_columns",
    "summarise",
    "witness",
]


def __getattr__(name: str) -> Any:
    if name == "kernels":
        return import_module("kmedrift.kernels")
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'kmedrift' has no attribute {name!r}")
