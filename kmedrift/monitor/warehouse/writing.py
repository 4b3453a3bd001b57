"""The text of the files that `kmedrift init` writes. No secret goes into one, and no file is replaced."""

from __future__ import annotations

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import yaml

from kmedrift.environment import VARIABLE
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.warehouse.survey import Survey, TableKind

URL_VARIABLE = "WAREHOUSE_URL"
_HARMLESS_OPTIONS = {"host", "port", "sslmode", "charset", "unix_socket"}
_MAX_STEM = 60
_HEADINGS = {
    TableKind.EVENTS: "Events: each period's rows are judged by the periods before it.",
    TableKind.SNAPSHOTS: "Snapshots: each date has one row for mostly the same keys.",
    TableKind.SUMMARY: "A summary: a few rows for each date.",
    TableKind.WHOLE: "The whole table is read at each run, and judged by how it was at the earlier ones.",
}
_SUGGESTIONS = {
    "channels": '["${SLACK_URL}"]  # where alerts go: any Apprise URL',
    "store": "${KMEDRIFT_STORE}  # by default that, or else kmedrift.db in the working directory",
    "timezone": "Europe/Paris  # of the periods; by default UTC",
    "site_url": "https://example.org/drift/  # where `kmedrift report --site` is published, for links in alerts",
}


def monitor_text(keys: Mapping[str, Any], found: Survey) -> str:
    lines = [f"# {_HEADINGS[found.kind]}", *(_line(name, value) for name, value in keys.items())]
    if found.time_column:
        lines.append(_line("time_column", found.time_column))
    lines.append(f"period: {found.period}  # about {found.rows:,} {'row' if found.rows == 1 else 'rows'}")
    if found.unique_key:
        lines.append(_line("unique_key", list(found.unique_key)) + "  # a key that comes twice in a batch is drift")
    else:
        lines.append("# unique_key: [id]  # none was evident")
    return "\n".join([*lines, "# exclude: [a_column]  # columns not to test\n"])


def defaults_text(keys: Mapping[str, Any]) -> str:
    lines = ["# Every monitor in this folder has these keys, unless its own file gives them."]
    lines += [_line(name, value) for name, value in keys.items()]
    return "\n".join([*lines, *(f"# {name}: {text}" for name, text in _SUGGESTIONS.items() if name not in keys), ""])


def without_secrets(url: str, variable: str) -> str:
    """The URL as a file may hold it. One with a secret becomes a variable: that which holds it now, if any does."""
    if VARIABLE.fullmatch(url) or "://" not in url:
        return url
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):  # such as a variable for the port
        parsed = None
    if (
        parsed
        and (not parsed.password or VARIABLE.fullmatch(parsed.password))
        and set(parsed.query) <= _HARMLESS_OPTIONS
    ):
        is_file = parsed.get_backend_name() in ("sqlite", "duckdb") and parsed.database and not VARIABLE.search(url)
        return f"{parsed.drivername}:///{os.path.abspath(str(parsed.database))}" if is_file else url
    holders = sorted(name for name, value in os.environ.items() if value == url and name.isidentifier())
    return f"${{{holders[0] if holders else variable}}}"


def file_names(names: Iterable[str]) -> dict[str, str]:
    """A name that is not plain, or differs from another only by case, gets a checksum that is the same each time."""
    stems = {name: re.sub(r"[^A-Za-z0-9._-]+", "_", name).strip("._-")[:_MAX_STEM] for name in names}
    alike = Counter(stem.lower() for name, stem in stems.items() if stem == name)

    def stem_of(name: str) -> str:
        if stems[name] == name and (alike[name.lower()] == 1 or name == name.lower()):
            return name
        return f"{stems[name] or 'table'}-{zlib.crc32(name.encode(errors='backslashreplace')):08x}"

    return {name: f"{stem_of(name)}.yaml" for name in stems}


def create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigurationError(f"cannot write {path}: {error.strerror}") from None


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Only double quotes keep any text on one line."""
        return super().represent_scalar(tag, value, style if str(value).isprintable() else '"')


def _line(key: str, value: Any) -> str:
    listed = yaml.dump([value], Dumper=_Dumper, default_flow_style=True, allow_unicode=True, sort_keys=False, width=1e9)
    return f"{key}: {listed.strip()[1:-1]}"
