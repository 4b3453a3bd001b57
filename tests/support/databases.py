"""Empty databases of each kind that the tests have."""

import pytest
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


def database_fixture(*statements):
    """A fixture that gives a module the URL of each of three kinds of database, in which these statements were run."""

    @pytest.fixture(scope="module", params=["sqlite", "postgresql", "duckdb"])
    def url(request, tmp_path_factory):
        return execute(new_database(request.param, tmp_path_factory.mktemp("sql")), *statements)

    return url
