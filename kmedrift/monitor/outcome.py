"""What `evaluate` hands to `record`, and what `record` hands back."""

from __future__ import annotations

import base64
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from datetime import datetime
from typing import Any

from kmedrift import times
from kmedrift.alerts import Alert
from kmedrift.errors import cause_of
from kmedrift.monitor.definition.identity import identify
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.results import Result
from kmedrift.text import encodable
from kmedrift.verdicts import EMBEDDING, Finding, Metric, Status, Verdict

PICTURES, OVERVIEW, ROWS_COMMAND = "pictures", "overview", "rows command"  # the artifacts of a stored report
_TIMES = ("batch_time", "reference_from", "reference_to", "anchor_from", "anchor_to", "adopts_since")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A result, with all that is needed to record it later, in another process if need be."""

    monitor: str
    batch_key: str
    batch_time: datetime
    result: Result
    severity: str
    silent_after: str | None = None
    timezone: str | None = None
    fingerprint: str | None = None
    undated: bool = False  # it was given no time, and took that of the clock
    site_url: str | None = None
    pages_url: str | None = None
    rows_command: str | None = None

    reference_kind: str | None = None
    reference_name: str | None = None
    reference_version: int | None = None
    reference_from: datetime | None = None
    reference_to: datetime | None = None
    anchor_from: datetime | None = None
    anchor_to: datetime | None = None
    beyond_anchor: bool = False
    adopts_since: datetime | None = None  # the batches from this time on have become the new normal
    hindsight: Mapping[str, Sequence[Finding]] = field(default_factory=dict)  # of the warm-up's batches, by key

    # The two that may hold data rows.
    sample: bytes | None = field(default=None, repr=False)
    artifacts: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, monitor: Monitor, result: Verdict, key: str | None, time: times.When | None, **rest: Any) -> Outcome:
        key, time = identify(key, time, monitor.timezone)
        return cls(
            monitor=monitor.name,
            batch_key=key,
            # A fixed offset, since a time in the hour that a zone repeats never equals one in another zone.
            batch_time=times.parse_time(time),
            result=Result.of(result),
            severity=str(monitor.severity),
            silent_after=monitor.silent_after,
            timezone=monitor.timezone,
            site_url=monitor.site_url,
            pages_url=monitor.pages_url,
            **rest,
        )

    @classmethod
    def of_error(
        cls, monitor: Monitor, error: BaseException, key: str | None = None, time: times.When | None = None
    ) -> Outcome:
        result = Result(status=Status.ERROR, reason=cause_of(error), test=monitor.test.kind, alpha=monitor.alpha)
        return cls.of(monitor, result, key, time)

    @classmethod
    def of_waiting(cls, monitor: Monitor, until: datetime, key: str, time: datetime) -> Outcome:
        reason = f"The batch's rows may still be arriving: it can be tested from {until:%Y-%m-%d %H:%M %Z}."
        result = Result(status=Status.INCONCLUSIVE, reason=reason, test=monitor.test.kind, alpha=monitor.alpha)
        return cls.of(monitor, result, key, time)

    def all_artifacts(self) -> Mapping[str, bytes]:
        """With the report's pictures, which are made only now. No failure of theirs may cost a result or an alert."""
        from kmedrift.explain.overview import to_bytes as overview_bytes

        try:
            pictures = self.result.explanation and self.result.explanation.pictures.to_bytes()
        except Exception as error:
            logging.getLogger("kmedrift").warning("the report will have no plots: %s", type(error).__name__)
            pictures = None
        drawn = {
            PICTURES: pictures,
            OVERVIEW: overview_bytes(self.result.overview) if self.result.overview else None,
            ROWS_COMMAND: encodable(self.rows_command).encode() if self.rows_command and self.result.findings else None,
        }
        return {**self.artifacts, **{name: content for name, content in drawn.items() if content}}

    def to_dict(self, *, rows: bool = False) -> dict[str, Any]:
        """Strict JSON without secrets. Only with `rows` does it hold the sample that a rolling reference needs."""
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        embedding = {name: content for name, content in self.artifacts.items() if name == EMBEDDING}
        artifacts = self.all_artifacts() if rows else embedding
        return plain | {
            **{name: plain[name].isoformat() for name in _TIMES if plain[name]},
            "result": self.result.to_dict(),
            "hindsight": {key: [each.to_dict() for each in own] for key, own in self.hindsight.items()},
            "metrics": [list(astuple(each)) for each in self.result.metrics],
            "sample": _encode(self.sample) if rows and self.sample else None,
            "artifacts": {name: _encode(content) for name, content in artifacts.items()},
        }

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Outcome:
        plain = dict(plain)
        metrics = tuple(Metric(*each) for each in plain.pop("metrics", ()))
        typed = {
            **{name: times.parse_time(plain[name]) for name in _TIMES if plain[name]},
            "result": replace(Result.from_dict(plain["result"]), metrics=metrics),
            "hindsight": {key: list(map(Finding.from_dict, own)) for key, own in plain.get("hindsight", {}).items()},
            "sample": plain["sample"] and base64.b64decode(plain["sample"]),
            "artifacts": {name: base64.b64decode(content) for name, content in plain["artifacts"].items()},
        }
        return cls(**{**plain, **typed})


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """What recording did. `alerts` are those it raised, and `failures` has a line for each channel that was missed."""

    outcome: Outcome
    result_id: int | None = None
    incident_id: int | None = None
    backfill: bool = False
    alerts: tuple[Alert, ...] = ()
    failures: tuple[str, ...] = ()
    error: Exception | None = None
    held_until: datetime | None = None  # the end of its `wait`, if that kept the batch from being tested
    rechecked: tuple[Receipt, ...] = ()  # the earlier batches whose rows had changed

    @property
    def result(self) -> Result:
        return self.outcome.result

    def without_rows(self) -> Receipt:
        """Small enough to keep a year of them in memory. An exception's traceback holds its batch."""
        result = replace(self.result, explanation=None, metrics=())
        outcome = replace(self.outcome, result=result, sample=None, artifacts={})
        return replace(self, outcome=outcome, error=None, rechecked=tuple(map(Receipt.without_rows, self.rechecked)))

    def to_dict(self) -> dict[str, Any]:
        outcome = self.without_rows().outcome.to_dict()
        return outcome["result"] | {
            **{name: outcome[name] for name in ("monitor", "batch_key", "batch_time")},
            "reference": {name: outcome[f"reference_{name}"] for name in ("kind", "name", "version", "from", "to")},
            "result_id": self.result_id,
            "incident_id": self.incident_id,
            "backfill": self.backfill,
            "alerts": [asdict(alert) for alert in self.alerts],
            "rechecked": [
                {"batch_key": each.outcome.batch_key, "status": str(each.result.status), "reason": each.result.reason}
                for each in self.rechecked
            ],
            "delivery_failures": list(self.failures),
        }


def _encode(content: bytes) -> str:
    return base64.b64encode(content).decode()
