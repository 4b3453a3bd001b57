"""A monitor's options as the arguments of an operator."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

from kmedrift.monitor.definition.monitor import OPTIONS
from kmedrift.validation import refuse_unknown

Init = TypeVar("Init", bound=Callable[..., None])

# An object, such as a test with its model, would be stored with the DAG by its address, which changes at each parse.
TEMPLATED_OPTIONS = tuple(name for name, each in OPTIONS.items() if each.shape is not object)


def takes_options(init: Init) -> Init:
    """Name each option in the signature, which is where Airflow looks for `default_args`, `partial` and `expand`."""
    signature = inspect.signature(init)
    *own, others = signature.parameters.values()
    options = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in OPTIONS]
    init.__signature__ = signature.replace(parameters=[*own, *options, others])  # type: ignore[attr-defined]
    return init


def refuse_misspelt(operator: type, names: Iterable[str]) -> None:
    """Airflow's own error quotes the values, which may be secrets."""
    refuse_unknown((name for name in names if not name.startswith("_")), _arguments(operator), "argument")


@cache
def _arguments(operator: Any) -> list[str]:
    parameters = (each for cls in operator.__mro__ for each in inspect.signature(cls.__init__).parameters.values())
    named = (each.name for each in parameters if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD))
    return [name for name in dict.fromkeys(named) if name != "self"]
