"""What Airflow learns through the `apache_airflow_provider` entry point."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "kmedrift",
        "name": "kmedrift",
        "description": "Kernel two-sample and independence tests that watch tables for drift.",
        "connection-types": [
            {
                "connection-type": "kmedrift",
                "hook-class-name": "kmedrift.airflow.hooks.DriftStoreHook",
                "hook-name": "kmedrift URL",
            }
        ],
        "extra-links": ["kmedrift.airflow.links.ReportLink"],
        "config": {
            "kmedrift": {
                "description": "The pages on drift monitors in Airflow's UI.",
                "options": {
                    "store_conn_id": {
                        "description": "The connection to the store that the pages show.",
                        "version_added": None,
                        "type": "string",
                        "example": None,
                        "default": "kmedrift_default",
                    }
                },
            }
        },
        "task-decorators": [{"name": "drift", "class-name": "kmedrift.airflow.decorators.drift_task"}],
    }
