"""A monitor's options as flags."""

from __future__ import annotations

import argparse
from contextlib import suppress
from typing import Any

from kmedrift.monitor.definition.monitor import OPTIONS
from kmedrift.options import Option


def add_options(parser: argparse.ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    for each in OPTIONS.values():
        has_default = each.shape in (int, float, str) and each.default is not None
        text = each.help + (f" Default: {each.default}." if has_default else "")
        flag = each.flag or f"--{each.name.replace('_', '-')}"
        group.add_argument(flag, dest=each.name, help=text.replace("%", "%%"), **_spelling(each))


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that are on the command line, as keys of a monitor."""
    given = {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}
    return {name: dict(value) if OPTIONS[name].shape is dict else value for name, value in given.items()}


def _spelling(option: Option) -> dict[str, Any]:
    if option.shape is bool:
        return {"action": argparse.BooleanOptionalAction}
    if option.shape is list:
        return {"action": "extend", "type": _names, "metavar": "A,B"}
    if option.shape is dict:
        return {"action": "append", "type": _pair, "metavar": option.metavar}
    parse = _value if option.shape is object else option.shape
    return {"type": parse, "choices": option.choices or None, "metavar": option.metavar}


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _pair(text: str) -> tuple[str, Any]:
    column, _, value = text.rpartition("=")
    if not column:
        raise argparse.ArgumentTypeError("write COLUMN=VALUE")
    return column, _value(value)


def _value(text: str) -> Any:
    import yaml

    with suppress(ValueError):
        return float(text)  # YAML would take 1e-3 for text
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError):
        raise argparse.ArgumentTypeError("write a word, a number, or a mapping such as '{key: value}'") from None
