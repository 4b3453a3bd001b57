"""Runs migrations inside the locked transaction that `Store` has opened."""

from alembic import context

from kmedrift.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
