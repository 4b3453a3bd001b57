"""Planned events, such as a campaign or a migration, during which swings and any row count are expected."""

from __future__ import annotations

from dataclasses import replace

from kmedrift import times
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.definition.monitor import Monitor, check_name
from kmedrift.monitor.incidents.on_call import who
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.store import monitors, mutes
from kmedrift.store.mutes import Mute

_EVERY_MONITOR = ""  # as the name of a lock


def mute(
    monitor: Monitor | str | None,
    *,
    start: times.When | None = None,
    until: times.When,
    reason: str | None = None,
    store: StoreSpec = None,
    by: str | None = None,
) -> Mute:
    """Expect swings and any row count of the batches from `start` (or now) to before `until`. Breaches still page.

    `monitor` is a `Monitor`, the name of one that has run, or None for every monitor of the store.
    """
    defined, name = (monitor, monitor.name) if isinstance(monitor, Monitor) else (None, monitor)
    if reason is not None:
        check_name("a mute's reason", reason)
    with opened(store or (defined and defined.store)) as opened_store:
        if defined:  # it may be muted ahead of its first run
            opened_store.upgrade()
        with opened_store.read() as connection:
            if defined is None and name is not None:
                monitors.require(connection, name)
            zone = (defined and defined.timezone) or (name and monitors.get(connection, name).timezone) or "UTC"
        now = times.now()
        starts_at, ends_at = (times.parse_time(each, zone) for each in (start or now, until))
        if ends_at <= starts_at:
            raise ConfigurationError("a mute must end after it starts: to mute one day, end it on the next")
        draft = Mute(
            monitor=name, starts_at=starts_at, ends_at=ends_at, reason=reason, created_by=who(by), created_at=now
        )
        with opened_store.write(name or _EVERY_MONITOR) as connection:
            same = (each for each in mutes.find(connection, name) if _is_same(each, draft))
            return next(same, None) or mutes.add(connection, draft)


def list_mutes(store: StoreSpec = None, monitor: str | None = None) -> list[Mute]:
    """The earliest first. Those of a monitor include the mutes of every monitor."""
    with opened(store) as opened_store, opened_store.read() as connection:
        return mutes.find(connection, monitor)


def end_mute(mute_id: int, *, store: StoreSpec = None) -> Mute | None:
    """One that is under way ends now. Any other is withdrawn, as if it had never been, and None is returned."""
    with opened(store) as opened_store, opened_store.write(_EVERY_MONITOR) as connection:
        found, now = next((each for each in mutes.find(connection) if each.id == mute_id), None), times.now()
        if found is None:
            raise ConfigurationError(f"there is no mute {mute_id}")
        if found.starts_at < now < found.ends_at:
            mutes.end(connection, mute_id, now)
            return replace(found, ends_at=now)
        mutes.remove(connection, mute_id)
    return None


def _is_same(stored: Mute, draft: Mute) -> bool:
    return replace(stored, id=draft.id, created_by=draft.created_by, created_at=draft.created_at) == draft
