"""Send the alerts that an outage held up, and page for monitors that have gone silent."""

from airflow.sdk import dag, task

from kmedrift.airflow import DriftStoreHook


@dag(schedule="*/10 * * * *", max_active_runs=1, doc_md=__doc__)
def drift_watchdog():
    @task
    def flush():
        flushed = DriftStoreHook("kmedrift_default").flush(channels=["connection:drift_alerts"])
        if flushed.failures:
            raise RuntimeError("; ".join(flushed.failures))
        return {"delivered": flushed.delivered, "silent": flushed.silent}

    flush()


drift_watchdog()
