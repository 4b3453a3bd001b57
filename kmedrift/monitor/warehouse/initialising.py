"""From a database or a folder of files to a folder of monitors, each tried on its table's recent history."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from kmedrift import times
from kmedrift.environment import expand
from kmedrift.errors import ConfigurationError, InputError, cause_of
from kmedrift.monitor.backtest.running import Backtest
from kmedrift.monitor.definition.files import DEFAULTS_FILE, read_defaults
from kmedrift.monitor.definition.monitor import MAX_NAME
from kmedrift.monitor.warehouse import writing
from kmedrift.monitor.warehouse.history import Held, held_periods, replay
from kmedrift.monitor.warehouse.survey import Survey, survey
from kmedrift.settings import Progress
from kmedrift.sources import SqlSource
from kmedrift.sources.catalogue import Listed, database_tables, folder_tables
from kmedrift.text import printable

_DATABASE_FILES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}
_FILLED_IN = re.compile(r"\$\{\w+\}|\{batch_")


@dataclass(frozen=True)
class TableSetup:
    """What became of one table. Without a `survey`, nothing was written, and `note` says why."""

    name: str
    file: Path
    survey: Survey | None = None
    held: Held = field(default_factory=Held)
    backtest: Backtest | None = None
    note: str | None = None
    existed: bool = False


@dataclass(frozen=True)
class Setup:
    """`variables` stand in the files for URLs with secrets, and are not set yet."""

    tables: Sequence[TableSetup]
    variables: Sequence[str]


def initialise(
    source: str,
    folder: Path,
    *,
    schema: str | None = None,
    patterns: Sequence[str] = (),
    timezone: str | None = None,
    store: str | None = None,
    backtests: bool = True,
    faults: bool = True,
    jobs: int = 1,
    progress: Progress | None = None,
) -> Setup:
    """Write a monitor for each table of `source` that matches a pattern and has none yet, and the folder's defaults."""
    url = _database_url(source)
    tables = _tables(source, url, schema, patterns)
    variables = {}
    if url:
        variables[writing.URL_VARIABLE], url = url, writing.without_secrets(url, writing.URL_VARIABLE)
    if store:
        variables["KMEDRIFT_STORE"], store = store, writing.without_secrets(store, "KMEDRIFT_STORE")
        store = store if "://" in store or store.startswith("${") else os.path.relpath(store, folder)
    shared = {"source": url and {"url": url}, "timezone": timezone, "store": store}
    shared = {name: value for name, value in shared.items() if value}
    has_defaults = os.path.lexists(folder / DEFAULTS_FILE)
    defaults = read_defaults(folder) if has_defaults else shared
    own = {name: value for name, value in shared.items() if defaults.get(name) != value}
    zone = times.parse_zone(str(timezone or defaults.get("timezone") or "UTC"))
    files = writing.file_names(each.name for each in tables)
    shares = dict.fromkeys(files, 0.0)

    def advance(name: str, share: float) -> None:
        shares[name] = share
        if progress:
            progress(sum(shares.values()) / len(shares))

    def set_up(table: Listed) -> TableSetup:
        setup = TableSetup(table.name, folder / files[table.name])
        if os.path.lexists(setup.file):
            return replace(setup, note=f"{setup.file.name} exists", existed=True)
        if table.is_view and not patterns:
            return replace(setup, note="it is a view: name it with --tables")
        try:
            found = survey(_refusing_placeholders(table), zone)
        except Exception as error:
            return replace(setup, note=cause_of(error))
        name, spec = printable(table.name).strip()[:MAX_NAME] or setup.file.stem, _spec(table, folder, own)
        spec = {"path": spec, "may_be_missing": True} if found.skips_days else spec
        extra = {key: value for key, value in own.items() if key != "source"}
        writing.create(setup.file, writing.monitor_text({"name": name, "source": spec, **extra}, found))
        setup = replace(setup, survey=replace(found, recent=None), held=held_periods(found, zone.key))
        if not backtests:
            return setup
        try:
            tried = replay(found, setup.held, table.source, zone.key, faults, partial(advance, table.name))
        except Exception as error:
            return replace(setup, note=cause_of(error))
        return replace(setup, backtest=tried)

    if not has_defaults:
        writing.create(folder / DEFAULTS_FILE, writing.defaults_text(shared))
    pool, done = ThreadPoolExecutor(jobs), []
    try:
        for setup in pool.map(set_up, tables):
            done.append(setup)
            advance(setup.name, 1)
    finally:
        pool.shutdown(cancel_futures=True)
    unset = [name for name, given in variables.items() if f"${{{name}}}" in (url, store) and given != f"${{{name}}}"]
    return Setup(done, [name for name in unset if os.environ.get(name) != variables[name]])


def _database_url(source: str) -> str | None:
    given = expand(source)
    if dialect := os.path.isfile(given) and _DATABASE_FILES.get(Path(given).suffix.lower()):
        return f"{dialect}:///{given}"
    if "://" not in given and not os.path.exists(os.path.expanduser(given)):
        raise InputError("the source is neither a database URL, such as postgresql://host/name, nor an existing path")
    return source if "://" in given else None


def _tables(source: str, url: str | None, schema: str | None, patterns: Sequence[str]) -> list[Listed]:
    if schema and not url:
        raise ConfigurationError("--schema is for a database")
    found = database_tables(expand(url), schema) if url else folder_tables(Path(expand(source)).expanduser().absolute())
    counts = Counter(each.name for each in found)
    tables = []
    for each in found:
        own = getattr(each.source, "table", each.name)
        if not patterns or any(fnmatchcase(name.lower(), p.lower()) for p in patterns for name in (own, each.name)):
            # Such as orders.csv beside orders.parquet.
            is_alike = counts[each.name] > 1
            tables.append(
                replace(each, name=f"{each.name} ({Path(each.source.describe()).name})") if is_alike else each
            )
    if not tables:
        hint = "; for another schema, give --schema" if url and not schema else ""
        raise InputError(f"{'no table matches --tables' if found else 'the source has no tables'}{hint}")
    return tables


def _refusing_placeholders(table: Listed) -> Listed:
    if _FILLED_IN.search(next(iter(table.dated.values()), table.source.describe())):
        raise InputError("a monitor would take a part of its name for a variable")
    return table


def _spec(table: Listed, folder: Path, own: dict[str, Any]) -> Any:
    source = table.source
    if isinstance(source, SqlSource):
        return own.get("source", {}) | ({"schema": source.schema} if source.schema else {}) | {"table": source.table}
    # Relative, so that the two can move together, unless they have nothing in common.
    base = folder.resolve()
    return os.path.relpath(source.path, base) if Path(os.path.commonpath([source.path, base])).name else source.path
