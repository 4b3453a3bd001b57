"""`kmedrift.compare`: read two tables, and judge one against the other."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from kmedrift import times
from kmedrift.api.arguments import settings_from, takes_arguments_of
from kmedrift.checks.context import Context
from kmedrift.checks.pipeline import decide
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.definition.monitor import parse_test
from kmedrift.results import Result
from kmedrift.settings import Progress, Settings
from kmedrift.sources import SqlSource, describe, open_table
from kmedrift.tables.selection import parents_of
from kmedrift.verdicts import Provenance


@dataclass(frozen=True)
class _Arguments(Settings):
    """The signature of `compare`, in a form that editors and type checkers can read."""

    reference: Any
    batch: Any
    _: KW_ONLY
    roles: Mapping[str, Any] | None = None  # type: ignore[assignment]
    volume: bool = False  # two tables by themselves may be samples of any size
    test: Any = "mmd"
    rng: int | np.random.Generator | None = 0
    progress: Progress | None = None


@takes_arguments_of(_Arguments)
def compare(
    reference: Any, batch: Any, *, test: Any = _Arguments.test, progress: Progress | None = None, **options: Any
) -> Result:
    """Test whether a batch comes from the same distribution as a reference, and say what changed.

    An input that cannot be read, or a wrong argument, raises a `KmedriftError`.

    Parameters
    ----------
    reference, batch
        Data frames (pandas, Arrow, Polars, Spark), arrays, paths or sources. Large ones are read chunk by chunk.
    test
        Another test than the default, as a monitor names it: "classifier", or `{"kind": "locations", "count": 3}`.
        docs/other-tests.md lists them.
    rng
        In place of `seed`: a seed, a NumPy generator, or None for a fresh seed. The result records the seed.
    progress
        Called with the share of the work that is done.
    """
    settings = settings_from(**{"volume": _Arguments.volume, **options})
    kind = parse_test(test)
    kind.check(settings)
    if not kind.needs_reference:
        raise ConfigurationError(f"the {kind.kind} test takes one table, not two: run it from a monitor")
    settings = kind.scope(settings)
    needed = settings.needed_columns()
    before = open_table(reference, settings, needed)
    if needed and any({name, *parents_of(name)}.isdisjoint(map(str, before.columns)) for name in needed):
        before = open_table(reference, settings)  # so that a misspelt name gets a suggestion
    after = open_table(batch, settings, needed, like=before)
    verdict = decide(kind, before, after, settings, Context(progress=progress))
    provenance = Provenance(describe(reference), describe(batch), times.now(), not isinstance(batch, SqlSource))
    return Result.of(replace(verdict, provenance=provenance))
