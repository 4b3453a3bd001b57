"""Draining the outbox: at least once, in order for each channel, and by one process at a time.

A sender claims a delivery for a little longer than a send can take, and holds no lock while it sends. If it is killed,
the claim runs out and the next process sends the alert, perhaps for the second time.
"""

from __future__ import annotations

import time
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

import sqlalchemy as sa

from kmedrift import times
from kmedrift.alerts import Alert, AlertKind, Channel, ChannelSpec, Connections, DeliveryError, parse_channels, send
from kmedrift.alerts.messages import digest
from kmedrift.alerts.sending import TIMEOUT_SECONDS, Failure, takes_digests
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.incidents import silence
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.store import Store, monitors, outbox
from kmedrift.store.outbox import Delivery

CLAIM = timedelta(seconds=TIMEOUT_SECONDS + 5)
_POLL_SECONDS = 0.1
_MAX_RETRY_AFTER_SECONDS = 3600
_MIN_TRIES = 3  # of an alert that fails without being refused, before it lets later ones pass
_FLUSH = "`kmedrift alerts flush`"

Queue = tuple[str, str]  # a monitor, and its name for a channel


@dataclass
class Flushed:
    """`failures` has a line for each channel that missed an alert. `silent` names the overdue monitors."""

    delivered: int = 0
    failures: list[str] = field(default_factory=list)
    silent: list[str] = field(default_factory=list)


def flush(
    store: StoreSpec = None,
    *,
    monitors: Iterable[Monitor] = (),
    channels: ChannelSpec = (),
    connections: Connections | None = None,
) -> Flushed:
    """Page for the monitors that have gone silent, then send every alert that is waiting.

    The store knows a channel's variable or connection, but never its URL. A channel that was given as a URL is found
    by its name in its own monitor, if that is among `monitors`, or else in `channels`.
    """
    own = {monitor.name: parse_channels(monitor.channels) for monitor in monitors}
    common = parse_channels(channels)
    with opened(store) as opened_store:
        silent = _page_for_silence(opened_store, own, common)
        with opened_store.read() as connection:
            waiting = {delivery.message["monitor"] for delivery in outbox.pending(connection)}
        drained = drain_together(opened_store, {name: own.get(name, ()) for name in waiting}, connections, common)
    return replace(drained, silent=silent)


def drain_together(
    store: Store,
    channels: Mapping[str, Sequence[Channel]],
    connections: Connections | None = None,
    fallback: Sequence[Channel] = (),
) -> Flushed:
    """Send what is waiting for these monitors, each given with its own channels. Alerts to one place go as a digest."""
    places: dict[str, tuple[Channel, set[Queue]]] = {}
    queues = set()
    with store.read() as connection:
        for delivery in outbox.pending(connection):
            if (monitor := delivery.message["monitor"]) in channels:
                queues.add((monitor, delivery.channel))
                if channel := _channel_of(delivery, channels[monitor], fallback):
                    places.setdefault(channel.target, (channel, set()))[1].add((monitor, delivery.channel))
    flushed = Flushed()
    for channel, sharing in places.values():
        if len(sharing) > 1 and takes_digests(channel, connections):
            try:
                _send_digests(store, sorted(sharing), channel, connections, flushed)
            except DeliveryError as error:
                if error.failure is Failure.UNAVAILABLE:  # or else the fault may be the digest's, and each goes alone
                    flushed.failures.append(f"could not alert {channel.name}: {error}; the alerts wait for {_FLUSH}")
                    queues -= sharing
    for monitor, name in sorted(queues):
        drained = _drain_channel(store, monitor, name, channels[monitor], fallback, connections)
        flushed.delivered += drained.delivered
        flushed.failures += [f"{monitor}: {failure}" for failure in drained.failures]
    return flushed


def drain(store: Store, monitor: str, channels: Sequence[Channel], connections: Connections | None) -> Flushed:
    """Send what is waiting for one monitor. A channel that fails holds up no other."""
    with store.read() as connection:
        names = sorted({delivery.channel for delivery in outbox.pending(connection, monitor)})
    drained = [_drain_channel(store, monitor, name, channels, (), connections) for name in names]
    return Flushed(sum(each.delivered for each in drained), [line for each in drained for line in each.failures])


def discard(store: StoreSpec, monitor: str, channel: str | None = None) -> int:
    """Give up on a monitor's waiting alerts, as for a channel that no longer exists. Returns how many."""
    with opened(store) as opened_store:
        with opened_store.read() as connection:
            monitors.require(connection, monitor)
        with opened_store.write(monitor) as connection:
            waiting = [each for each in outbox.pending(connection, monitor) if channel in (None, each.channel)]
            for delivery in waiting:
                outbox.discard(connection, delivery)
    return len(waiting)


def _page_for_silence(store: Store, own: dict[str, tuple[Channel, ...]], common: Sequence[Channel]) -> list[str]:
    with store.read() as connection:
        overdue = [state.name for state in monitors.find(connection) if silence.is_silent(state, times.now())]
    silent = []
    for name in overdue:
        with store.write(name) as connection:
            locators = {channel.name: channel.locator for channel in own.get(name) or common}
            if silence.page_if_silent(connection, name, locators, times.now()):
                silent.append(name)
    return silent


def _send_digests(
    store: Store, queues: Sequence[Queue], channel: Channel, connections: Connections | None, flushed: Flushed
) -> None:
    """The first alert of each queue, round after round, so that each monitor's stay in order. Recoveries go apart."""
    give_up_at = time.monotonic() + CLAIM.total_seconds() + 1
    while True:
        with store.read() as connection:
            firsts = [each for queue in queues if (each := _first_if_free(connection, queue))]
            waiting = [each for each in outbox.pending(connection) if (each.message["monitor"], each.channel) in queues]
        now = times.now()
        if any(now < (each.claimed_until or now) <= now + CLAIM for each in waiting) and time.monotonic() < give_up_at:
            time.sleep(_POLL_SECONDS)  # for another sender, which may have been killed
            continue
        if len(firsts) < 2:
            return
        claimed = []
        for first in [each for each in firsts if each.message["kind"] == AlertKind.RESOLVED] or firsts:
            with store.write(first.message["monitor"]) as connection:
                if _first_if_free(connection, (first.message["monitor"], first.channel)) == first:
                    outbox.claim(connection, first, times.now() + CLAIM)
                    claimed.append(first)
        if claimed:
            _deliver(store, claimed, channel, connections)
            flushed.delivered += len(claimed)


def _first_if_free(connection: sa.Connection, queue: Queue) -> Delivery | None:
    monitor, channel = queue
    waiting, now = [each for each in outbox.pending(connection, monitor) if each.channel == channel], times.now()
    return waiting[0] if waiting and all((each.claimed_until or now) <= now for each in waiting) else None


def _drain_channel(
    store: Store,
    monitor: str,
    channel: str,
    own: Sequence[Channel],
    fallback: Sequence[Channel],
    connections: Connections | None,
) -> Flushed:
    """In order, and an alert that fails keeps the later ones waiting, unless the fault may be its own.

    It is then passed over, and given up once a later one is accepted: a service that refuses every alert, as for a
    revoked key, loses none. One that never answers in time may well have them all, and only its newest is kept.
    """
    passed_over: dict[int, tuple[Delivery, DeliveryError]] = {}
    flushed, failure = Flushed(), None

    def give_up(*failures: Failure) -> None:
        for delivery, error in [each for each in passed_over.values() if each[1].failure in failures]:
            with store.write(monitor) as connection:
                outbox.discard(connection, delivery)
            del passed_over[delivery.alert_id]
            flushed.failures.append(f"could not alert {channel}: {error}; gave up on {delivery.message['title']!r}")

    try:
        while delivery := _claim_next(store, monitor, channel, passed_over):
            try:
                _deliver(store, [delivery], _channel_of(delivery, own, fallback), connections)
            except DeliveryError as error:
                is_repeated = error.failure is not Failure.UNAVAILABLE and delivery.attempts + 1 >= _MIN_TRIES
                if error.failure is Failure.UNANSWERED:
                    give_up(Failure.UNANSWERED)
                if not (error.failure is Failure.REFUSED or is_repeated):
                    raise
                passed_over[delivery.alert_id], failure = (delivery, error), error
            else:
                flushed.delivered += 1
                give_up(*Failure)
                failure = None
    except DeliveryError as error:
        failure = error
    if failure:
        flushed.failures.append(f"could not alert {channel}: {failure}; the alert waits for {_FLUSH}")
    return flushed


def _claim_next(store: Store, monitor: str, channel: str, passed_over: Container[int]) -> Delivery | None:
    """Waits out another process's claim, which may be that of a killed one, and a short wait that the service set."""
    give_up_at = time.monotonic() + CLAIM.total_seconds() + 1
    while time.monotonic() < give_up_at:
        with store.write(monitor) as connection:
            now = times.now()
            waiting = [each for each in outbox.pending(connection, monitor) if each.channel == channel]
            delivery = next((each for each in waiting if each.alert_id not in passed_over), None)
            if delivery is None:
                return None
            free_at = max(each.claimed_until or now for each in waiting)
            if free_at <= now:
                outbox.claim(connection, delivery, now + CLAIM)
                return delivery
        if free_at > now + CLAIM:
            raise DeliveryError(f"the service has asked for a pause until {free_at:%H:%M:%S} UTC")
        time.sleep(_POLL_SECONDS)
    raise DeliveryError("another process is still sending to it")


def _channel_of(delivery: Delivery, own: Sequence[Channel], fallback: Sequence[Channel]) -> Channel | None:
    stored = [Channel(delivery.channel, delivery.locator)] if delivery.locator else []
    return next((each for each in (*own, *stored, *fallback) if each.name == delivery.channel), None)


def _deliver(
    store: Store, claimed: Sequence[Delivery], channel: Channel | None, connections: Connections | None
) -> None:
    """As one message."""
    alerts = [Alert(**delivery.message) for delivery in claimed]
    try:
        if channel is None:
            raise DeliveryError("its URL is not stored, so give it again with --alert or the monitor's file")
        send(digest(alerts) if len(alerts) > 1 else alerts[0], channel, connections)
    except DeliveryError as error:
        pause = timedelta(seconds=min(error.retry_after or 0, _MAX_RETRY_AFTER_SECONDS))
        for delivery in claimed:
            with store.write(delivery.message["monitor"]) as connection:
                outbox.mark_failed(connection, delivery, str(error), times.now() + pause if pause else None)
        raise
    for delivery in claimed:
        with store.write(delivery.message["monitor"]) as connection:
            outbox.mark_delivered(connection, delivery, times.now())
