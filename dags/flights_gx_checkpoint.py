"""Run a Great Expectations checkpoint that holds a drift test beside an ordinary expectation."""

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import Param, dag, task


@dag(params={"table": Param("staged", enum=["staged", "staged_with_fault"])}, doc_md=__doc__)
def flights_gx_checkpoint():
    @task
    def validate(params=None, run_id=None):
        # Imported here, since Great Expectations takes seconds to load and Airflow parses this file every 30 s.
        import great_expectations as gx

        from kmedrift.gx import ExpectTableToMatchReference, RecordDriftAction

        context = gx.get_context(mode="ephemeral")
        warehouse = context.data_sources.add_sql("warehouse", connection_string="${WAREHOUSE_URL}")
        batch = warehouse.add_table_asset("staged", params["table"]).add_batch_definition_whole_table("load")
        expectations = [
            gx.expectations.ExpectColumnValuesToNotBeNull(column="carrier"),
            ExpectTableToMatchReference(
                monitor="flights-checkpoint",
                reference={"url": "${WAREHOUSE_URL}", "table": "reference"},
                batch_key=run_id,
            ),
        ]
        suite = context.suites.add(gx.ExpectationSuite("flights", expectations))
        definition = gx.ValidationDefinition(name="flights", data=batch, suite=suite)
        checkpoint = gx.Checkpoint(
            name="flights",
            validation_definitions=[context.validation_definitions.add(definition)],
            actions=[RecordDriftAction(store="${KMEDRIFT_STORE}", channels=["${ALERT_URL}"])],
        )
        if not context.checkpoints.add(checkpoint).run().success:
            raise AirflowFailException("the checkpoint failed")

    validate()


flights_gx_checkpoint()
