"""The tables of a database or of a folder, with what is declared of each. No row is read."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path, PurePath

import sqlalchemy as sa

from kmedrift.errors import InputError
from kmedrift.sources.definitions import FileSource, SqlSource
from kmedrift.sources.locations import ending, has_known_format
from kmedrift.sources.parts import is_data
from kmedrift.sources.sql.connections import connect

_BOOKKEEPING = re.compile(r"kmedrift_|(alembic_version|django_migrations|schema_migrations|flyway_schema_history)$")
_PARTITIONS = sa.text(
    "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
    "WHERE relispartition AND nspname = coalesce(:schema, current_schema())"
)
_DAY = re.compile(
    r"(?<!\d)(?P<year>(19|20)\d\d)(?P<mark>[-_./]?)(?P<month>[01]\d)(?P=mark)(?P<day>[0-3]\d)(?!\d(?!\d{3}))"
)
_MONTH = re.compile(r"(?<!\d)(?P<year>(19|20)\d\d)(?P<mark>[-_])(?P<month>[01]\d)(?P<day>)(?![-_]?\d)")
_NUMBERED = re.compile(r"(?P<hash>[0-9a-f-]{16})|(?P<prefix>|.*?[-_. ])\d")
_NOTES = re.compile(r"(readme|licen[cs]e|changelog|notes)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Listed:
    """`keys` are declared unique, the primary key first. An `indexed` column leads an index, or names partitions.

    A source with a date in its path has a placeholder there, and `dated` has the path for each date that exists.
    """

    name: str
    source: FileSource | SqlSource
    keys: tuple[tuple[str, ...], ...] = ()
    indexed: tuple[str, ...] = ()
    dated: Mapping[date, str] = field(default_factory=dict)
    is_view: bool = False


def database_tables(url: str, schema: str | None) -> list[Listed]:
    """Without the tables of a kmedrift store or of a migration tool, and without a table's partitions."""
    with connect(SqlSource(url, table="names", schema=schema)) as connection:
        inspector = sa.inspect(connection)
        views = set(inspector.get_view_names(schema))
        names = {*inspector.get_table_names(schema), *views}
        if connection.dialect.name == "postgresql":
            names |= set(inspector.get_materialized_view_names(schema))
            names -= set(connection.scalars(_PARTITIONS, {"schema": schema}))
        return [
            Listed(
                f"{schema}.{name}" if schema else name,
                SqlSource(url, table=name, schema=schema),
                *_declared(connection, inspector, name, schema),
                is_view=name in views,
            )
            for name in sorted(names)
            if not _BOOKKEEPING.match(name)
        ]


def _declared(
    connection: sa.Connection, inspector: sa.Inspector, name: str, schema: str | None
) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    keys: list[Sequence[str | None]] = []
    indexes: list[Sequence[str | None]] = []
    try:
        keys.append(inspector.get_pk_constraint(name, schema)["constrained_columns"])
        for index in inspector.get_indexes(name, schema):
            is_partial = any(option.endswith("_where") for option in index.get("dialect_options", ()))
            (keys if index["unique"] and not is_partial else indexes).append(index["column_names"])
        keys += [each["column_names"] for each in inspector.get_unique_constraints(name, schema)]
    except (sa.exc.SQLAlchemyError, NotImplementedError):  # a warehouse may have none, and a broken view cannot say
        connection.rollback()
    whole_keys = tuple(tuple(map(str, key)) for key in keys if key and None not in key)
    return whole_keys, tuple(str(each[0]) for each in (*keys, *indexes) if each and each[0])


def folder_tables(path: Path) -> list[Listed]:
    """A file, a Delta or partitioned folder, and files that differ only by a date or a number, are one table each."""
    if not path.is_dir():
        return [Listed(_stem(path.name), FileSource(str(path)))]
    try:
        return list(_tables_in(path, ()))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _tables_in(folder: Path, parents: tuple[str, ...]) -> Iterator[Listed]:
    def name_of(own: str) -> str:
        own = own.strip("-_. ")
        return ".".join([*parents, own] if own and own not in parents[-1:] else parents) or folder.name

    entries = [each for each in sorted(folder.iterdir()) if _holds_data(each)]
    partitions = [each.name.partition("=")[0] for each in entries if each.is_dir() and "=" in each.name]
    if partitions or (folder / "_delta_log").is_dir() or (folder / "metadata").is_dir():
        yield Listed(name_of(""), FileSource(str(folder)), indexed=tuple(partitions[:1]))
        return
    dated: dict[tuple[str, str], dict[date, str]] = {}
    numbered: dict[tuple[str, str], list[Path]] = {}
    for entry in entries:
        days = entry.glob("[01][0-9]/[0-3][0-9]*") if re.fullmatch(r"(19|20)\d\d", entry.name) else ()
        found = [each for path in [*days] or [entry] if (each := _dated(folder, path))]
        for stem, template, day, path in found:
            dated.setdefault((stem, template), {})[day] = path
        if found:
            continue
        if entry.is_dir():
            try:
                yield from (
                    () if entry.resolve() in folder.resolve().parents else _tables_in(entry, (*parents, entry.name))
                )
            except OSError:  # reading it will say why
                yield Listed(name_of(entry.name), FileSource(str(entry)))
        elif match := _NUMBERED.match(entry.name):
            pattern = f"{glob.escape(match['prefix'] or '')}{'' if match['hash'] else '[0-9]'}*"
            numbered.setdefault((match["prefix"] or "", pattern + entry.name[len(_stem(entry.name)) :]), []).append(
                entry
            )
        else:
            yield Listed(name_of(_stem(entry.name)), FileSource(str(entry)))
    for (stem, template), paths in dated.items():
        yield Listed(name_of(stem), FileSource(template), dated=paths)
    for (prefix, pattern), files in numbered.items():
        if len(files) == len(entries) and (parents or len(files) > 1):
            yield Listed(name_of("" if parents or prefix == "part-" else prefix), FileSource(str(folder)))
        elif len(files) > 1:
            yield Listed(name_of(prefix), FileSource(f"{glob.escape(str(folder))}/{pattern}"))
        else:
            yield Listed(name_of(_stem(files[0].name)), FileSource(str(files[0])))


def _dated(folder: Path, path: Path) -> tuple[str, str, date, str] | None:
    """The table's name, its path for any date, this date, and its path for this one. Other numbers become `*`."""
    name = path.relative_to(folder).as_posix()
    if match := _DAY.search(name) or _MONTH.search(name):
        with suppress(ValueError):
            day = date(int(match["year"]), int(match["month"]), int(match["day"] or 1))
            form = match["mark"].join(["%Y", "%m", "%d"] if match["day"] else ["%Y", "%m"])
            before, rest = f"{folder}/{name[: match.start()]}", name[match.end() :]
            stem = rest if path.is_dir() else _stem(rest)
            after = re.sub(r"\d.*", "*", stem) + rest[len(stem) :]
            before = before if after == rest else glob.escape(before)
            own = name[: match.start()] + re.sub(r"T?\d.*", "", stem)
            return own, f"{before}{{batch_time:{form}}}{after}", day, f"{before}{match[0]}{after}"
    return None


def _holds_data(path: Path) -> bool:
    return is_data(PurePath(path.name)) and (
        path.is_dir() or (has_known_format(path.name) and not _NOTES.match(path.name))
    )


def _stem(name: str) -> str:
    return name[: name.lower().rfind(ending(f"x{name}"))] if has_known_format(f"x{name}") else name
