"""Great Expectations' view of kmedrift. Importing this registers them. docs/great-expectations.md is the manual."""

from importlib.util import find_spec

if find_spec("great_expectations") is None:
    raise ImportError("kmedrift.gx needs Great Expectations: install kmedrift with its `gx` extra")

from kmedrift.gx.action import RecordDriftAction
from kmedrift.gx.dependence import ExpectColumnDependenceToMatchReference, ExpectColumnsToBeIndependent
from kmedrift.gx.expectations import (
    ExpectColumnToMatchReference,
    ExpectTableToMatchReference,
)

__all__ = [
    "ExpectColumnDependenceToMatchReference",
    "ExpectColumnToMatchReference",
    "ExpectColumnsToBeIndependent",
    "ExpectTableToMatchReference",
    "RecordDriftAction",
]
