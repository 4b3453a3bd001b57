from tests.support.stores import webhook  # noqa: F401
