"""A monitor's YAML file, and the defaults that the monitors of one folder share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import yaml

from kmedrift.errors import ConfigurationError

DEFAULTS_FILE = "_defaults.yaml"
ENDINGS = (".yaml", ".yml")


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ConfigurationError(f"line {key.start_mark.line + 1}: the key {key.value!r} is repeated")
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """What only looks like a date or a number, such as 2024-02-30, fails with whatever Python raises."""
        try:
            return super().construct_object(node, deep)
        except ConfigurationError:
            raise
        except (ValueError, LookupError, AttributeError, TypeError):
            kind = node.tag.rpartition(":")[2]
            raise ConfigurationError(f"line {node.start_mark.line + 1}: this is not a valid {kind}") from None


def monitor_files(folder: str | os.PathLike[str]) -> list[Path]:
    """In the order of their names. None of them is opened."""
    try:
        files = sorted(each for each in Path(folder).iterdir() if each.suffix in ENDINGS and each.name[0] not in "._")
    except OSError as error:
        raise ConfigurationError(f"{os.fspath(folder)}: {error.strerror}") from None
    if not files:
        raise ConfigurationError(f"{os.fspath(folder)} holds no monitor's .yaml file: see `kmedrift init`")
    return files


def read_definition(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's keys, over its folder's defaults. A source is merged key by key with a default one of its kind."""
    own, defaults = _read_keys(path), read_defaults(Path(path).parent)
    source, shared = own.get("source"), defaults.pop("source", {})
    if isinstance(source, dict) and ("path" in source) != ("url" in shared):
        own["source"] = shared | source
    return defaults | own


def read_defaults(folder: Path) -> dict[str, Any]:
    if not os.path.lexists(folder / DEFAULTS_FILE):
        return {}
    try:
        defaults = _read_keys(folder / DEFAULTS_FILE, may_be_empty=True)
    except ConfigurationError as error:
        raise ConfigurationError(f"{DEFAULTS_FILE}: {error}") from None
    if "name" in defaults or not isinstance(defaults.get("source", {}), dict):
        raise ConfigurationError(f"{DEFAULTS_FILE} takes no name, and of a source only some keys, such as its url")
    return defaults


def _read_keys(path: str | os.PathLike[str], *, may_be_empty: bool = False) -> dict[str, Any]:
    try:
        definition = yaml.load(Path(path).read_bytes(), _Loader)
    except OSError as error:
        raise ConfigurationError(str(error.strerror)) from None
    except yaml.MarkedYAMLError as error:  # its own message quotes the line, which may hold a secret
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigurationError(f"line {line} is not valid YAML: {error.problem}") from None
    except RecursionError:
        raise ConfigurationError("its values are nested too deeply") from None
    except yaml.YAMLError:
        raise ConfigurationError("this is not a YAML file in UTF-8") from None
    if definition is None and may_be_empty:
        return {}
    if not isinstance(definition, dict):
        raise ConfigurationError("a monitor file holds keys and values, such as `name: orders`")
    folder = Path(path).absolute().parent
    reference = definition.get("reference")
    for holder, key in ((definition, "source"), (definition, "store"), (reference, "source")):
        if isinstance(holder, dict) and isinstance(holder.get(key), dict):
            holder, key = holder[key], "path"
        if isinstance(holder, dict) and isinstance(holder.get(key), str):
            holder[key] = _from_folder(folder, holder[key])
    return definition


def _from_folder(folder: Path, location: str) -> str:
    is_elsewhere = "://" in location or location.startswith("${")
    return location if is_elsewhere else os.path.join(folder, os.path.expanduser(location))
