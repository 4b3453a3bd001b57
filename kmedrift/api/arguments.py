"""The options of `Settings` as the keyword arguments of a function."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from kmedrift.errors import ConfigurationError
from kmedrift.options import options_of
from kmedrift.settings import Settings
from kmedrift.stats.resampling import seed_of
from kmedrift.validation import refuse_unknown

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = options_of(Settings)


def settings_from(**options: Any) -> Settings:
    """Settings from Python's own values: `rng` for the seed, and a frame's labels, of any type, for columns' names."""
    if "rng" in options:
        if "seed" in options:
            raise ConfigurationError("give rng or seed, not both")
        options["seed"] = seed_of(options.pop("rng"))
    return Settings(**{name: _by_name(_OPTIONS[name].shape, value) for name, value in options.items()})


def takes_arguments_of(arguments: Callable[P, Settings]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give a function the signature of a subclass of `Settings`, and end its docstring with the options' help."""
    internal = {each.name for each in fields(Settings)} - set(_OPTIONS)
    parameters = {
        name: each.replace(default=None) if name in _OPTIONS and _OPTIONS[name].shape is dict else each
        for name, each in inspect.signature(arguments).parameters.items()
        if name not in internal
    }
    indented = textwrap.TextWrapper(112, initial_indent="    ", subsequent_indent="    ")
    described = [f"{name}\n{indented.fill(each.help)}" for name, each in _OPTIONS.items()]

    def decorate(function: Callable[..., R]) -> Callable[P, R]:
        @wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            refuse_unknown(kwargs, parameters, "option")
            return function(*args, **kwargs)

        signature = inspect.signature(function).replace(parameters=list(parameters.values()))
        checked.__signature__ = signature  # type: ignore[attr-defined]
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", *described])
        return checked

    return decorate


def _by_name(shape: type, value: Any) -> Any:
    if shape is list and isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    if shape is dict and (value is None or isinstance(value, Mapping)):
        return {str(name): each for name, each in (value or {}).items()}
    return value
