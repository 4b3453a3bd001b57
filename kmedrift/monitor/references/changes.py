"""Creating, promoting and rolling back references. Each adds a version; none changes one."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from kmedrift import times
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import MAX_BATCHES, Monitor
from kmedrift.monitor.incidents.on_call import end_by_hand, obstacle_to_promoting, who
from kmedrift.monitor.incidents.reconciling import PROMOTED
from kmedrift.monitor.references.versions import (
    CREATE,
    FIRST_NORMAL,
    FIXED,
    PROMOTE,
    ROLLBACK,
    ROLLING,
    SAME_WEEKDAY,
    just_after,
    normal_at,
)
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.store import incidents, monitors, references
from kmedrift.store.references import ReferenceVersion
from kmedrift.store.timeline import Entry, Timeline, latest_judged_by
from kmedrift.times import When
from kmedrift.verdicts import Status


def list_references(store: StoreSpec = None, name: str | None = None) -> list[ReferenceVersion]:
    with opened(store) as opened_store, opened_store.read() as connection:
        return references.find(connection, name)


def create_reference(
    monitor: Monitor,
    data: Any = None,
    *,
    store: StoreSpec = None,
    name: str | None = None,
    start: When | None = None,
    end: When | None = None,
    effective: When | None = None,
    by: str | None = None,
    reason: str | None = None,
) -> ReferenceVersion:
    """Store `data` (by default the monitor's source, from `start` until `end`) as a version of a fixed reference.

    It holds for batches from `effective` on: by default, those after the newest that this reference has judged.
    The same rows twice give one version, so a retry is harmless.
    """
    from kmedrift.reference.snapshot import Reference

    name = name or monitor.reference_name
    frame = inputs.read(monitor, inputs.reference_source(monitor, data, start, end))
    rows = Reference.of(frame, monitor.settings)
    content = rows.to_bytes()
    with opened(store or monitor.store) as opened_store, opened_store.write(name) as connection:
        draft = _draft(connection, monitor, name, FIXED, CREATE, effective, by, reason)
        versions = references.find(connection, name, FIXED)
        rivals = [each for each in versions if effective is None or each.effective_from == draft.effective_from]
        if rivals and content in references.load_snapshots(connection, [str(rivals[-1].snapshot_id)]).values():
            return rivals[-1]
        return references.add(connection, _holding(connection, draft, rows, content))


def promote(
    monitor: Monitor,
    *,
    reason: str,
    store: StoreSpec = None,
    since: When | None = None,
    effective: When | None = None,
    by: str | None = None,
) -> ReferenceVersion:
    """Make the batches from `since` on (by default, the open incident's) the new normal, and end the incident."""
    if not reason.strip():
        raise ConfigurationError("a promotion needs a reason")
    with opened(store or monitor.store) as opened_store:
        with opened_store.read() as connection:
            monitors.require(connection, monitor.name)
        with opened_store.write(monitor.name) as connection:
            timeline = Timeline(connection, monitor.name)
            kind, name = timeline.reference_in_use()
            if name is None:
                raise ConfigurationError(
                    f"nothing of monitor {monitor.name!r} can be promoted: {obstacle_to_promoting(kind, name)}"
                )
            incident = next((each for each in incidents.find(connection, monitor.name) if each.kind == "drift"), None)
            if since is None and incident is None:
                raise ConfigurationError(f"monitor {monitor.name!r} is not drifting: say since when (--since)")
            first = (
                times.parse_time(since, monitor.timezone) if since else incident.first_batch_time if incident else None
            )
            draft = _draft(
                connection, monitor, name, FIXED if kind == FIXED else ROLLING, PROMOTE, effective, by, reason
            )
            batches = _promotable(timeline, first, draft.effective_from)
            draft = replace(draft, since=batches[0].batch_time)
            if kind == FIXED:
                from kmedrift.monitor.references import snapshots

                rows = snapshots.load(connection, (entry.snapshot_id for entry in batches[-MAX_BATCHES:]))
                draft = _holding(connection, draft, rows, rows.to_bytes())
            version = references.add(connection, draft)
            if incident is not None:
                explanation = (
                    f"{version.created_by} made the batches since {batches[0].batch_key} the new normal: {reason}"
                )
                end_by_hand(connection, incident, PROMOTED, explanation)
    return version


def roll_back(
    monitor: Monitor,
    *,
    store: StoreSpec = None,
    to: int | None = None,
    effective: When | None = None,
    by: str | None = None,
    reason: str | None = None,
) -> ReferenceVersion:
    """Add a version that repeats version `to`, by default the one before the present. Past results stay as they are."""
    name = monitor.reference_name
    with opened(store or monitor.store) as opened_store:
        if not list_references(opened_store, name):
            raise ConfigurationError(f"the store has no version of a reference named {name!r}")
        with opened_store.write(name) as connection:
            present = references.find(connection, name)[-1]
            versions = references.find(connection, name, present.kind)
            # Going back twice goes back two versions, not to where the first rollback came from.
            choices = [FIRST_NORMAL] * (present.kind == ROLLING) + [
                each.version for each in versions if each.action != ROLLBACK
            ]
            if to is None and present.origin == choices[0]:
                raise ConfigurationError(f"reference {name!r} has no earlier version")
            to = choices[choices.index(present.origin or FIRST_NORMAL) - 1] if to is None else to
            target = next((each for each in versions if each.version == to), None)
            if target is None and to not in choices:
                raise ConfigurationError(f"reference {name!r} has no version {to}")
            draft = _draft(connection, monitor, name, present.kind, ROLLBACK, effective, by, reason)
            content = ("origin", "since", "snapshot_id", "row_count", "periods")
            repeated = {each: getattr(target, each) for each in content} if target else {"origin": FIRST_NORMAL}
            version = references.add(connection, replace(draft, **repeated))
            if version.kind == ROLLING:
                _require_batches(connection, version, to)
            return version


def _require_batches(connection: sa.Connection, version: ReferenceVersion, repeated: int) -> None:
    """Without them the monitor would warm up again, on the very change that the rollback refuses."""
    start = version.effective_from or times.now()
    normal = normal_at(references.find(connection, version.name, ROLLING), start)
    batches = Timeline(connection, version.name).samples(
        normal.held_in, normal.established_in, before=start, other_than="", count=FEWEST_PERIODS
    )
    oldest_used = batches[-1].reference_from if batches else None
    has_lost_some = oldest_used is not None and oldest_used < batches[0].batch_time and batches[-1].passes
    if not batches or (len(batches) < FEWEST_PERIODS and has_lost_some):
        raise ConfigurationError(
            f"the batches of version {repeated} of {version.name!r} are no longer in the store: "
            "run them again with --from, or store good data with `kmedrift reference create`"
        )


def _draft(
    connection: sa.Connection,
    monitor: Monitor,
    name: str,
    kind: str,
    action: str,
    effective: When | None,
    by: str | None,
    reason: str | None,
) -> ReferenceVersion:
    if effective is not None:
        start: datetime | None = times.parse_time(effective, monitor.timezone)
    else:
        judged = latest_judged_by(connection, name, [FIXED] if kind == FIXED else [ROLLING, SAME_WEEKDAY])
        earlier = filter(None, (each.effective_from for each in references.find(connection, name, kind)))
        # It replaces the versions before it, though only a rollback replaces one that has yet to take effect.
        replaced = [each for each in earlier if action == ROLLBACK or each <= times.now()]
        start = max([just_after(judged), *replaced] if judged else replaced, default=None)
    return ReferenceVersion(
        name=name,
        kind=kind,
        action=action,
        effective_from=start,
        created_at=times.now(),
        created_by=who(by),
        reason=reason,
    )


def _holding(connection: sa.Connection, draft: ReferenceVersion, rows: Any, content: bytes) -> ReferenceVersion:
    snapshot_id = references.add_snapshot(connection, content)
    return replace(draft, snapshot_id=snapshot_id, row_count=rows.rows, periods=len(rows.periods))


def _promotable(timeline: Timeline, first: datetime | None, effective: datetime | None) -> list[Entry]:
    """Only batches before the effective date, since a reference never contains the batch it judges."""
    entries = timeline.remembered_in((first, effective))
    batches = [entry for entry in entries if entry.passes or entry.status == Status.DRIFT]
    if not batches:
        raise ConfigurationError("there is no tested batch to promote between that time and the effective date")
    return batches
