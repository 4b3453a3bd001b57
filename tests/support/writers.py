"""What the child processes of the store's tests do. They fork from a server that has imported this module."""

import itertools
import os
import signal

import alembic.command  # noqa: F401
import apprise
import psycopg  # noqa: F401
import sqlalchemy as sa
import sqlalchemy.dialects.postgresql
import sqlalchemy.dialects.sqlite

from kmedrift.monitor import record
from kmedrift.monitor.incidents import delivery  # noqa: F401
from kmedrift.monitor.runs import ledger  # noqa: F401
from kmedrift.reference import upgrading  # noqa: F401
from kmedrift.store import Store
from tests.support.outcomes import outcome

apprise.Apprise.instantiate("json://127.0.0.1")  # loads the plugins once, not in every child


def record_together(store_url, channel, writer, barrier):
    barrier.wait()
    for number in range(5):
        record(outcome(number, "drift", monitor="same"), store=store_url, channels=channel)
        record(outcome(number * 8 + writer, "drift", monitor="different"), store=store_url, channels=channel)


def record_and_die(store_url, channel, monitor, fatal_step):
    die_at(fatal_step)
    record(outcome(1, "drift", monitor=monitor), store=store_url, channels=channel)


def upgrade_and_die(store_url, fatal_step):
    die_at(fatal_step)
    Store(store_url).upgrade()


def die_at(fatal_step):
    """A step is a statement or a commit."""
    steps = itertools.count()

    def step(*arguments):
        if next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    for event in ("before_cursor_execute", "commit"):
        sa.event.listen(sa.Engine, event, step)
