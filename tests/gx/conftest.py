import great_expectations as gx
import pandas as pd
import pytest
import sqlalchemy as sa
from great_expectations.checkpoint import UpdateDataDocsAction

from kmedrift.gx import RecordDriftAction
from kmedrift.store import Store

COLUMNS = ["distance", "dest", "air_time"]


@pytest.fixture(scope="session")
def frames(samples):
    return {name: pd.read_parquet(samples / f"{name}.parquet") for name in ("reference", "clean", "faulty", "empty")}


@pytest.fixture
def reference(samples):
    return str(samples / "reference.parquet")


class Project:
    """A file context with one data frame asset, and a store and a channel for its action."""

    def __init__(self, folder, webhook):
        self.folder, self.webhook = folder, webhook
        self.context = gx.get_context(mode="file", project_root_dir=folder)
        self.context.variables.progress_bars = {"globally": False}
        asset = self.context.data_sources.add_pandas("frames").add_dataframe_asset("flights")
        self.data = asset.add_batch_definition_whole_dataframe("load")
        self.store = str(folder / "store.db")

    def checkpoint(self, *expectations, data=None, docs=False, **options):
        suite = self.context.suites.add(gx.ExpectationSuite("suite", list(expectations)))
        actions = [RecordDriftAction(store=self.store, channels=["${ALERT_URL}"])]
        definition = gx.ValidationDefinition(name="load", data=data or self.data, suite=suite)
        checkpoint = gx.Checkpoint(
            name="checkpoint",
            validation_definitions=[self.context.validation_definitions.add(definition)],
            actions=actions + [UpdateDataDocsAction(name="docs")] * docs,
            **options,
        )
        return self.context.checkpoints.add(checkpoint)

    def validate(self, frame, expectation):
        return self.data.get_batch({"dataframe": frame}).validate(expectation)

    def stored(self, columns):
        with Store(self.store) as store:
            return sorted(tuple(row.values()) for row in store.query(f"SELECT {columns} FROM kmedrift_results"))

    def text_of(self, pattern):
        return "".join(path.read_text() for path in (self.folder / "gx").rglob(pattern))


@pytest.fixture
def project(tmp_path, webhook, monkeypatch):
    monkeypatch.setenv("ALERT_URL", webhook.url)
    return Project(tmp_path, webhook)


@pytest.fixture(params=["sqlite", "postgresql"])
def warehouse(request, project, frames, monkeypatch):
    is_sqlite = request.param == "sqlite"
    url = f"sqlite:///{project.folder}/w.db" if is_sqlite else request.getfixturevalue("postgres").new_database()
    engine = sa.create_engine(url)
    days = {"clean": "2024-03-01", "faulty": "2024-03-02"}
    loads = pd.concat(frames[name][COLUMNS].assign(loaded=pd.Timestamp(day)) for name, day in days.items())
    loads.to_sql("loads", engine, index=False)
    frames["reference"][COLUMNS].to_sql("reference", engine, index=False)
    engine.dispose()
    monkeypatch.setenv("WAREHOUSE_URL", url)
    add = project.context.data_sources.add_sqlite if is_sqlite else project.context.data_sources.add_postgres
    return add("warehouse", connection_string=url)
