"""A snapshot of batches as release 0.1.0 stored it, with their cells as they were, made into today's."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from kmedrift.reference.coding import Coding
from kmedrift.reference.profiles.profiling import Profiler, as_of_sample
from kmedrift.reference.samples import stored_array
from kmedrift.reference.snapshot import Period, Reference
from kmedrift.settings import Settings
from kmedrift.tables.columns import Times


def summarised(content: bytes) -> bytes:
    """Each period gets the profile of its sample, which is then coded. Anything else comes back as it is."""
    reference = Reference.from_bytes(content)
    if (
        reference.keeps_values
        or reference.time_column is not None
        or any(each.profile or each.start is None for each in reference.periods)
    ):
        return content
    periods: list[Period] = []
    for period in reference.periods:
        frame = period.sample.to_pandas()
        values = reference.schema.read(frame)
        profiler = Profiler(reference.schema, Settings(), periods[-1].profile if periods else None)
        profile = as_of_sample(profiler.of_batch(frame, values, period.start), period.rows, reference.valued)
        values = {
            name: column for name, column in values.items() if name in reference.valued or isinstance(column, Times)
        }
        coding = Coding.of(values)
        coded = {name: stored_array(column, values=True) for name, column in coding(values).items()}
        sample = pa.table({name: coded.get(name, period.sample[name]) for name in period.sample.column_names})
        periods.append(replace(period, sample=sample, profile=profile, digits=coding.digits))
    return replace(reference, periods=tuple(periods)).to_bytes()
