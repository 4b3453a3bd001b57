"""Two frames as two tables with the same columns, of the same kinds, and what kept a column out of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from kmedrift.errors import InputError
from kmedrift.settings import Role, Settings
from kmedrift.stats.threads import thread_map
from kmedrift.tables.columns import Forms, Levels, Numbers, Table, group_numbers, named_columns, row_count
from kmedrift.tables.fields import PANDAS_NULLS
from kmedrift.tables.forms import Plan, plans_for
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.tables.origin import may_be_parsed_by_pandas
from kmedrift.tables.schema import Schema
from kmedrift.tables.selection import monitored_columns, require_columns
from kmedrift.tables.ties import lie_on_one_side, numbered
from kmedrift.verdicts import Finding

ONLY_NULLS = "; only its nulls are tested"
BY_FORM = "; its form and its nulls are tested"


@dataclass(frozen=True, eq=False)
class Aligned:
    """`reference` and `batch` are as a two-sample test takes them, and `values` has both as `Schema.read` gave them."""

    schema: Schema  # of the columns that both sides have
    reference: Table
    batch: Table
    values: tuple[Table, Table]
    left_out: dict[str, str]
    schema_findings: list[Finding]
    groups: tuple[np.ndarray, np.ndarray] | None
    group: str | None = None  # the column that gives them, whether it was named or found
    coding: Callable[[Table], Table] | None = None  # which both sides need, if the reference was stored coded
    plans: Mapping[str, Plan] = field(default_factory=dict)

    def by_form(self, clock: str | None) -> Aligned:
        """With the aspects of text, identifiers and timestamps in place of their nulls."""
        untested = self.schema.left_out
        plans = plans_for(self.roles, *self.values, clock) if untested else {}
        if not plans:
            return self
        reference, batch = thread_map(
            partial(self.schema.tested, plans=plans), self.values, worthwhile=row_count(self.batch) > 50_000
        )
        left_out = self.left_out | {name: f"{untested[name]}{BY_FORM}" for name in plans}
        left_out = {
            name: why for name, why in left_out.items() if not (name in plans and isinstance(batch[name], Numbers))
        }
        return replace(self, reference=reference, batch=batch, left_out=left_out, plans=plans)

    @property
    def covered(self) -> dict[str, int]:
        """How many columns are tested by "value", by "form", and by their "nulls" alone."""
        untested = self.schema.left_out.keys() - self.plans.keys()
        ways = (
            "form" if isinstance(column, Forms) else "nulls" if name in untested else "value"
            for name, column in self.batch.items()
        )
        return dict(Counter(ways))

    @property
    def roles(self) -> dict[str, Role]:
        return self.schema.roles

    @property
    def has_values(self) -> bool:
        return any(each.is_tested for each in self.schema.fields.values())


def align(
    reference: AnyTable,
    batch: AnyTable,
    settings: Settings,
    schema: Schema | None = None,
    periods: np.ndarray | None = None,
) -> Aligned:
    """Both sides, or their samples, as the schema reads them. By default it is fitted on the reference's `periods`."""
    before, after = named_columns(sample_of(reference), "reference"), named_columns(sample_of(batch), "batch")
    if schema is None:
        schema, old = Schema.fit_and_read(reference, settings, periods)
    else:
        old = schema.read(sample_of(reference))
    monitored_columns([*before, *schema.unwatched], after, settings)
    require_columns(
        settings.tolerances, dict.fromkeys([*schema.fields, *schema.unwatched, *before, *after]), "tolerances"
    )
    new, findings = schema.checked(batch)
    schema = schema.select(sorted(new))  # so that the order of the columns does not matter
    old, new = ({name: side[name] for name in schema.fields} for side in (old, new))
    if may_be_parsed_by_pandas(sample_of(batch)) and (nulled := _nulled_by_pandas(schema, old, new)):
        schema = replace(schema, fields={**schema.fields, **nulled.fields})
        old |= nulled.read(sample_of(reference))
    left_out = {each.columns[0]: each.description.removeprefix(f"{each.columns[0]}: ") for each in findings}
    left_out |= {name: f"{reason}{ONLY_NULLS}" for name, reason in schema.left_out.items()}
    if settings.group:
        left_out[settings.group] = "it groups the rows"
    group, groups = settings.group, _groups(before, after, settings.group)
    if found := next((name for name in schema.groups if name in new and lie_on_one_side(old[name], new[name])), None):
        group, groups = found, (numbered(old[found]), numbered(new[found], old[found]))
    return Aligned(schema, schema.tested(old), schema.tested(new), (old, new), left_out, findings, groups, group)


def _nulled_by_pandas(schema: Schema, reference: Table, batch: Table) -> Schema | None:
    """The fields in which the reference has the label NA, and the batch has nulls and no such label."""
    fields = {}
    for name, own in schema.fields.items():
        old, new = reference[name], batch[name]
        if own.role is Role.LEVEL and isinstance(old, Levels) and isinstance(new, Levels) and new.missing().any():
            labels = tuple(old.labels[old.labels.isin(PANDAS_NULLS)])
            if labels and not new.labels.isin(PANDAS_NULLS).any():
                fields[name] = replace(own, null_labels=labels)
    return Schema(fields) if fields else None


def _groups(
    reference: Mapping[str, pd.Series], batch: Mapping[str, pd.Series], group: str | None
) -> tuple[np.ndarray, np.ndarray] | None:
    def of_side(columns: Mapping[str, pd.Series], side: str) -> np.ndarray:
        if group is None or group not in columns:
            raise InputError(f"the {side} has no column {group!r} to group its rows by")
        return group_numbers(columns[group])

    return (of_side(reference, "reference"), of_side(batch, "batch")) if group else None
