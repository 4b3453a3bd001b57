from tests.support.stores import store, store_url, wait, webhook  # noqa: F401
