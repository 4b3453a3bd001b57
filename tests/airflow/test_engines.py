"""Databricks and BigQuery have no server that runs here, so stand-ins for their hooks record what they are given."""

import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from kmedrift import ConfigurationError
from kmedrift.airflow.engines import engine_of

DATABRICKS = "airflow.providers.databricks.hooks.databricks_sql"
BIGQUERY = "airflow.providers.google.cloud.hooks.bigquery"


def connection(conn_type, **extra):
    return SimpleNamespace(conn_id="lake", conn_type=conn_type, extra_dejson=extra)


def test_a_databricks_connection_keeps_its_catalog_schema_and_session(monkeypatch):
    monkeypatch.setitem(sys.modules, DATABRICKS, module := mock.Mock())
    session = {"timezone": "UTC"}
    engine_of(connection("databricks", http_path="/sql/1", catalog="c", schema="s", session_configuration=session))
    assert module.mock_calls == [
        mock.call.DatabricksSqlHook("lake", catalog="c", schema="s"),
        mock.call.DatabricksSqlHook().get_sqlalchemy_engine({"connect_args": {"session_configuration": session}}),
    ]
    with pytest.raises(ConfigurationError, match="http_path"):
        engine_of(connection("databricks"))


@pytest.mark.parametrize("conn_type", ["google_cloud_platform", "gcpbigquery"])
def test_bigquery_is_reached_with_the_connection_s_own_client(monkeypatch, conn_type):
    monkeypatch.setitem(sys.modules, BIGQUERY, module := mock.Mock())
    hook = module.BigQueryHook.return_value
    hook.get_uri.return_value = "bigquery://shop"
    with mock.patch("sqlalchemy.create_engine") as create_engine:
        engine_of(connection(conn_type))
    module.BigQueryHook.assert_called_once_with(gcp_conn_id="lake", use_legacy_sql=False)
    client = {"client": hook.get_client.return_value}
    create_engine.assert_called_once_with("bigquery://shop?user_supplied_client=true", connect_args=client)


def test_a_missing_provider_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, DATABRICKS, None)
    with pytest.raises(ConfigurationError, match="'lake' needs the provider and the SQLAlchemy driver for databricks"):
        engine_of(connection("databricks", http_path="/sql/1"))
