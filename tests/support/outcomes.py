"""Outcomes made to order, for tests of what happens after a verdict."""

from datetime import UTC, datetime, timedelta

from kmedrift import Finding, KernelChoice, Result, Status
from kmedrift.monitor import Monitor, Outcome

FIRST_DAY = datetime(2024, 1, 1, tzinfo=UTC)


def day(number):
    return FIRST_DAY + timedelta(days=number)


def outcome(number, status="ok", columns=("price",), *, monitor="orders", rows=1000, key=None, **options):
    """The outcome of the batch of day `number`. A drift has a finding in each of `columns`."""
    tested = status in ("ok", "drift")
    drifted = [(each,) if isinstance(each, str) else each for each in columns] if status == "drift" else []
    result = Result(
        status=Status(status),
        reason=f"{drifted[0][0]} has changed." if drifted else f"The batch is {status}.",
        alpha=0.01,
        statistic=2.5 if tested else None,
        pvalue=(0.001 if drifted else 0.4) if tested else None,
        effect_size=(0.31 if drifted else 0.002) if tested else None,
        effect_interval=(0.0, 0.4) if tested else None,
        findings=tuple(Finding(each, "shift", 0.001, 0.31, f"{each[0]}: mean 10 to 16") for each in drifted),
        kernels=(KernelChoice("gaussian", ("price", "weight"), 1.5, "median distance", {"kind": "gaussian"}),) * tested,
        reference_rows=5000,
        batch_rows=None if status == "error" else rows,
        left_out={"order_id": "an identifier"},
        n_resamples=999,
        seed=2**62 + 1,
    )
    return Outcome.of(Monitor(name=monitor, **options), result, key or f"d{number}", day(number))
