"""What a monitor asks of its test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from kmedrift.settings import Progress, Settings
from kmedrift.validation import coerce_fields
from kmedrift.verdicts import Verdict


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A monitor's `test`. Its fields are the keys of that mapping, and `kind` is stored as the result's `test`."""

    kind: str
    needs_reference: ClassVar[bool] = True
    needs_keys: ClassVar[bool] = False  # no stored reference holds them, so the reference is read from a source
    learns_usual: ClassVar[bool] = False  # without a reference: whether `judge` wants the `usual_effects` of a store

    def __post_init__(self) -> None:
        coerce_fields(self)

    def check(self, settings: Settings) -> None:
        """Raise if the test cannot do what the settings ask."""

    def scope(self, settings: Settings) -> Settings:
        """The settings by which tables are read, stored and judged for this test."""
        return settings

    def without_reference(self) -> Kind:
        """The test to run when there is neither a reference nor a store."""
        return self

    def columns_read(self) -> Sequence[str] | None:
        """For a test that needs no reference: the columns of the batch that it looks at, or None for the settings'."""
        return None

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Verdict:
        """With the arguments of `kmedrift.checks.pipeline.judge`. Where no reference is needed, it is None."""
        raise NotImplementedError
