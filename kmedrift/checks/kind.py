"""What the pipeline asks of a test. DAG files load this, so a test imports its arithmetic only when it measures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, ClassVar

from kmedrift.errors import ConfigurationError
from kmedrift.options import options_of
from kmedrift.settings import Settings
from kmedrift.validation import coerce_fields

if TYPE_CHECKING:
    from kmedrift.checks.inputs import Inputs
    from kmedrift.checks.measurement import Measurement

# The options of `Settings` that every test honours, mostly through the pipeline.
SHARED_OPTIONS = frozenset(options_of(Settings)) - {"columns", "max_effect", "metrics", "segments", "tolerances"}
_DEFAULTS = Settings()


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A monitor's `test`. Its fields are the keys of that mapping, and `kind` is stored as the result's `test`."""

    kind: str

    takes: ClassVar[frozenset[str]] = SHARED_OPTIONS | {"columns", "max_effect"}  # any other option is refused
    min_rows: ClassVar[int] = 5  # of a side, or its groups
    checks_volume: ClassVar[bool] = True  # unless `volume` says otherwise
    needs_reference: ClassVar[bool] = True
    needs_keys: ClassVar[bool] = False  # no stored reference holds them, so the reference is read from a source
    reads_periods: ClassVar[bool] = False  # under either rule, so a table's time column is no reason to warm up
    reads_forms: ClassVar[bool] = False  # whether it tests text, identifiers and timestamps by their aspects
    judges_profiles: ClassVar[bool] = False  # under the usual rule, so that its row-level test only adds figures
    gross_effect: ClassVar[float | None] = None  # drift even in warm-up, for a test that learns from its own effects

    def __post_init__(self) -> None:
        coerce_fields(self)

    def check(self, settings: Settings) -> None:
        """Raise if the test cannot do what the settings ask."""
        for name in (each.name for each in fields(Settings) if each.name not in self.takes):
            if getattr(settings, name) != getattr(_DEFAULTS, name):
                raise ConfigurationError(f"the {self.kind} test takes no {name}: {self._instead(name)}")

    def scope(self, settings: Settings) -> Settings:
        """The settings by which tables are read, stored and judged for this test."""
        return replace(settings, volume=self.checks_volume) if settings.volume is None else settings

    def named_columns(self) -> Mapping[str, Sequence[str]]:
        """The columns that its own options name, by option."""
        return {}

    def unique_keys(self, settings: Settings) -> set[tuple[str, ...]]:
        return {tuple(settings.unique_key)}

    def without_reference(self) -> Kind:
        """The test to run when there is neither a reference nor a store."""
        return self

    def precondition(self) -> Kind | None:
        """A test of the batch alone that has to pass too, whatever the reference shows."""
        return None

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        """Raises `Untestable` for a batch that it can say nothing about."""
        raise NotImplementedError

    def _instead(self, option: str) -> str:
        return {
            "segments": "give each a monitor of its own",
            "metrics": "give them to a monitor with the default test",
            "tolerances": "bound its effect size with max_effect",
            "max_effect": "it has one of its own, to be given under `test`",
            "columns": "it tests those in x and y",
        }.get(option, "leave it out")
