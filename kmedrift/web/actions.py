"""What the reader of a page can do with an incident, and what to do instead where an action does not apply."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Monitor
from kmedrift.monitor.incidents import on_call
from kmedrift.monitor.references.changes import promote
from kmedrift.store import Store
from kmedrift.store.incidents import Incident

_ASK = "To act on this incident, ask someone who may edit the DAGs that run its monitor."


class Action(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    SNOOZE = "snooze"
    CLOSE = "close"
    ACCEPT = "accept"
    LABEL = "label"


class Order(BaseModel):
    """A submitted form. `result` is the report that it was on, to which the user returns."""

    action: Action
    note: str = Field("", max_length=500)
    duration: str = "1d"
    label: Literal["real", "expected"] | None = None
    result: int | None = Field(None, ge=1, lt=2**63)


@dataclass(frozen=True)
class Offer:
    actions: Collection[Action] = ()
    advice: Sequence[str] = ()
    commands: Sequence[str] = ()


def offer(connection: sa.Connection, incident: Incident, *, may_act: bool, may_accept: bool) -> Offer:
    if not may_act:
        return Offer(advice=[_ASK] * incident.is_open)
    if not incident.is_open:
        return Offer([Action.LABEL])
    obstacle = on_call.obstacle_to_accepting(connection, incident)
    advice = _advice(obstacle)
    if obstacle is None and not may_accept:
        obstacle = "other monitors share its reference, so ask someone who may edit their DAGs too"
        advice = [f"You cannot accept this as the new normal: {obstacle}."]
    left_out = {Action.ACCEPT: obstacle, Action.ACKNOWLEDGE: incident.acknowledged_at}
    return Offer([each for each in Action if not left_out.get(each)], advice)


def as_commands(connection: sa.Connection, incident: Incident) -> Offer:
    """A static page cannot act, and so gives the commands that do."""
    if not incident.is_open:
        return Offer()
    obstacle = on_call.obstacle_to_accepting(connection, incident)
    verbs = [("ack", ""), ("snooze", " --for 1d"), ("close", ""), ("label", " real"), ("label", " expected")]
    commands = [f"kmedrift incidents {verb} {incident.id}{rest}" for verb, rest in verbs]
    if obstacle is None:
        commands.append(shlex.join(["kmedrift", "reference", "promote", incident.monitor, "--reason", "WHY"]))
    return Offer(advice=_advice(obstacle), commands=commands)


def carry_out(store: Store, incident: Incident, order: Order, user: str) -> None:
    note = order.note.strip() or None
    match order.action:
        case Action.ACKNOWLEDGE:
            on_call.acknowledge(incident.id, store=store, by=user, note=note)
        case Action.SNOOZE:
            on_call.snooze(incident.id, order.duration, store=store, by=user)
        case Action.CLOSE:
            on_call.close_incident(incident.id, store=store, by=user, note=note)
        case Action.LABEL:
            on_call.label_incident(incident.id, order.label or "", store=store, by=user)
        case Action.ACCEPT:
            on_call.require_open(incident)
            with store.read() as connection:
                if obstacle := on_call.obstacle_to_accepting(connection, incident):
                    raise ConfigurationError(f"incident {incident.id} cannot become the new normal: {obstacle}")
            monitor = Monitor(name=incident.monitor)
            promote(monitor, reason=note or "", store=store, since=incident.first_batch_time, by=user)


def _advice(obstacle: str | None) -> list[str]:
    return (
        [f"Neither accepting this nor labelling it as expected would stop its alerts: {obstacle}."] if obstacle else []
    )
