"""A monitor from the arguments of an operator or an expectation."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kmedrift.monitor.definition.monitor import Fixed, Monitor, Rolling, load_monitor


def is_monitor_file(monitor: Any) -> bool:
    return isinstance(monitor, os.PathLike) or (isinstance(monitor, str) and monitor.endswith((".yaml", ".yml")))


def resolve_monitor(monitor: Any, default_name: str, *, folder: str = "", **overrides: Any) -> Monitor:
    """`monitor` is a `Monitor`, its keys, its YAML file (from `folder`), only its name, or None.

    The overrides that are not None replace its fields. A `reference` may be a source, which is then a fixed reference.
    """
    fields = {name: value for name, value in overrides.items() if value is not None}
    if "reference" in fields and not _is_kind(fields["reference"]):
        fields["reference"] = Fixed(source=fields["reference"])
    if is_monitor_file(monitor):
        monitor = load_monitor(os.path.join(folder, monitor))  # an action or an operator has a default store of its own
    if isinstance(monitor, Monitor):
        return replace(monitor, **fields, file=None if "source" in fields else monitor.file)
    own = monitor if isinstance(monitor, Mapping) else {"name": default_name if monitor is None else monitor}
    return Monitor.from_dict({"name": default_name, **own, **fields})


def _is_kind(reference: Any) -> bool:
    if isinstance(reference, str):
        return reference in ("fixed", "rolling", "same_weekday")
    return isinstance(reference, Fixed | Rolling) or (isinstance(reference, Mapping) and "kind" in reference)
