"""Fill the database at $WAREHOUSE_URL with the tables that the example DAGs read."""

import os

import sqlalchemy as sa

from kmedrift.sources.flights import daily_delays, load_flights, sample_flights

flights = load_flights()
reference, clean, faulty = sample_flights(reference_rows=10_000, batch_rows=2_000)
tables = {
    "flights": flights[flights["month"] <= 3],
    "daily_delays": daily_delays(flights[flights["month"] <= 3]),
    "reference": reference,
    "staged": clean,
    "staged_with_fault": faulty,
    "published": reference[:0],
}
with sa.create_engine(os.environ["WAREHOUSE_URL"]).begin() as connection:
    for name, table in tables.items():
        if not sa.inspect(connection).has_table(name):
            table.to_sql(name, connection, index=False)
