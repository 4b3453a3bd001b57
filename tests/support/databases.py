"""Empty databases of each kind that the tests have."""

import sqlalchemy as sa

from tests.support import mariadb, postgres

DATABASES = ["sqlite", "postgresql", "duckdb", "mariadb"]


def new_database(kind, folder):
    server = {"postgresql": postgres, "mariadb": mariadb}.get(kind)
    return server.shared_server().new_database() if server else f"{kind}:///{folder / 'shop.db'}"


def execute(url, *statements):
    engine = sa.create_engine(url)
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))
    engine.dispose()
    return url
