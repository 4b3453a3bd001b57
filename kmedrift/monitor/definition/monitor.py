"""The one definition of a monitor that the command line, the operators and the expectations share."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal
from zoneinfo import ZoneInfo

from kmedrift.alerts import ChannelSpec, Severity, parse_channels
from kmedrift.checks.kind import Kind
from kmedrift.checks.mmd.options import MMD
from kmedrift.checks.registry import KINDS
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.definition.holidays import as_holidays
from kmedrift.monitor.definition.specs import NOT_A_LOCATION, SourceSpec, as_source
from kmedrift.monitor.stores import StoreSpec
from kmedrift.options import option, options_of
from kmedrift.settings import FEWEST_PERIODS, Settings
from kmedrift.times import parse_duration, parse_zone
from kmedrift.validation import build, coerce_fields

MAX_NAME = 500
MAX_BATCHES = 400
_BASE_URL = re.compile(r"(https?|file)://[^\s@?#]+")


@dataclass(frozen=True, kw_only=True)
class Fixed:
    """A reference that is read from `source` for each batch, or else stored under `name` (by default the monitor's)."""

    kind: Literal["fixed"] = "fixed"
    name: str | None = None
    source: SourceSpec = field(default=None, repr=False)

    def __post_init__(self) -> None:
        coerce_fields(self)
        object.__setattr__(self, "source", as_source(self.source))
        if self.name is not None and self.source is not None:
            raise ConfigurationError("a fixed reference has a name or a source, not both")


@dataclass(frozen=True, kw_only=True)
class Rolling:
    """The monitor's latest batches that did not drift. docs/monitors.md explains adoption and the anchor."""

    kind: Literal["rolling", "same_weekday"] = "rolling"
    batches: int = 56
    adopt_after: int | None = FEWEST_PERIODS
    anchor: bool = True

    def __post_init__(self) -> None:
        coerce_fields(self)
        for name in ("batches", "adopt_after"):
            count = getattr(self, name)
            if count is not None and not FEWEST_PERIODS <= count <= MAX_BATCHES:
                raise ConfigurationError(f"{name} must be from {FEWEST_PERIODS} to {MAX_BATCHES}, not {count}")


_KINDS: dict[str, dict[str, Any]] = {
    "test": KINDS,
    "reference": {"fixed": Fixed, "rolling": Rolling, "same_weekday": Rolling},
}
_DEFAULTS = {"same_weekday": {"batches": 12}}


@dataclass(frozen=True, kw_only=True)
class Monitor(Settings):
    """What to test, against what, and whom to tell. docs/monitors.md describes every field.

    `test` and `reference` may be given as their `kind`, or as a mapping that has one.
    """

    name: str
    source: SourceSpec = field(default=None, repr=False)
    timezone: str | None = option(None, "The zone of periods, and of times written without one.", metavar="ZONE")
    holidays: Sequence[str] = option(
        (), "Days on which swings and any row count are expected: a country (US), a region (US-CA), or dates."
    )
    wait: str | None = option(None, "Test a period only this long after its end, such as 6h.", metavar="DURATION")
    recheck: int = option(0, "Test so many earlier periods again if their rows have changed.", metavar="N")
    test: Kind = option(
        MMD, "Another test than mmd, such as classifier or {'kind': 'locations', 'count': 3}.", metavar="KIND"
    )
    reference: Fixed | Rolling = field(default_factory=Rolling)
    severity: Severity = option(Severity.CRITICAL, "The severity of alerts on drift.")
    channels: ChannelSpec = ()
    silent_after: str | None = option(
        None, "Page when no batch has come for this long, such as 36h, or never.", metavar="DURATION"
    )
    site_url: str | None = option(None, "Where the static site is published, for links in alerts.", metavar="URL")
    pages_url: str | None = option(
        None, "The address of the pages in Airflow's UI, for links in alerts. A task knows its own.", metavar="URL"
    )
    store: StoreSpec = field(default=None, repr=False)
    file: str | None = field(default=None, repr=False, compare=False)  # that it was loaded from

    _BUILT_BY_HAND: ClassVar = ("test", "reference", "channels")

    def __post_init__(self) -> None:
        for name, kinds in _KINDS.items():
            object.__setattr__(self, name, _of_kind(name, kinds, getattr(self, name)))
        object.__setattr__(self, "channels", parse_channels(self.channels))
        object.__setattr__(self, "source", as_source(self.source))
        object.__setattr__(self, "holidays", as_holidays(self.holidays))
        if isinstance(self.timezone, ZoneInfo):
            object.__setattr__(self, "timezone", self.timezone.key)
        super().__post_init__()
        if self.given:
            raise ConfigurationError("`given` is an option of a test: write test: {kind: conditional, given: [...]}")
        self.test.check(self)
        check_name("a monitor's name", self.name)
        if self.seed >= 2**63:
            raise ConfigurationError("seed must be from 0 to 2**63 - 1")
        if self.silent_after not in (None, "never"):
            parse_duration(self.silent_after)
        if self.wait is not None:
            parse_duration(self.wait)
        if not 0 <= self.recheck <= MAX_BATCHES:
            raise ConfigurationError(f"recheck must be from 0 to {MAX_BATCHES}, not {self.recheck}")
        if self.timezone is not None:
            parse_zone(self.timezone)
        for name in ("site_url", "pages_url"):
            if getattr(self, name) is not None and not _BASE_URL.fullmatch(getattr(self, name)):
                raise ConfigurationError(f"{name} must be like https://example.org/drift/, without a login or a query")
        if isinstance(self.store, NOT_A_LOCATION) and not hasattr(self.store, "drivername"):  # a URL is a tuple
            raise ConfigurationError("store must be a URL or a path")

    @classmethod
    def from_dict(cls, definition: Mapping[str, Any]) -> Monitor:
        return build(cls, definition)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Monitor:
        """Read a YAML file. Its relative paths start from its folder, and its store defaults to `$KMEDRIFT_STORE`."""
        return load_monitor(path, store="${KMEDRIFT_STORE}" if os.environ.get("KMEDRIFT_STORE") else None)

    @property
    def settings(self) -> Settings:
        return self.test.scope(Settings(**{each.name: getattr(self, each.name) for each in fields(Settings)}))

    @property
    def by_profile(self) -> bool:
        """Whether profiles decide its verdicts, and samples give only a p-value."""
        return self.test.judges_profiles and self.rule == "usual"

    @property
    def reference_name(self) -> str:
        return (self.reference.name if isinstance(self.reference, Fixed) else None) or self.name


# The other fields say where things are, which each interface spells in its own way.
OPTIONS = options_of(Monitor)


def load_monitor(path: str | os.PathLike[str], **defaults: Any) -> Monitor:
    from kmedrift.monitor.definition.files import read_definition

    try:
        return Monitor.from_dict(defaults | read_definition(path) | {"file": os.path.abspath(path)})
    except ConfigurationError as error:
        raise ConfigurationError(f"{os.fspath(path)}: {error}") from None


def parse_test(given: Any) -> Kind:
    return _of_kind("test", KINDS, given)


def check_name(what: str, name: str) -> None:
    if not name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise ConfigurationError(f"{what} must be one line of 1 to {MAX_NAME} printable characters")


def _of_kind(name: str, kinds: Mapping[str, Any], given: Any) -> Any:
    if isinstance(given, tuple(kinds.values())):
        return given
    options = dict(given) if isinstance(given, Mapping) else {"kind": given}
    kind = options.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        raise ConfigurationError(f"{name}: its kind must be one of {', '.join(kinds)}")
    try:
        return build(kinds[kind], _DEFAULTS.get(kind, {}) | options)
    except ConfigurationError as error:
        raise ConfigurationError(f"{name}: {error}") from None
