import os
import subprocess
import sys

PROBE = """
import sys
import airflow.plugins_manager, airflow.sdk
before = set(sys.modules)
from kmedrift.airflow.plugin import DriftPlugin
heavy = {"fastapi", "matplotlib", "numpy", "pandas", "kmedrift.store"} & (set(sys.modules) - before)
print(sorted(heavy), DriftPlugin.external_views[0]["href"])
"""


def test_the_plugin_loads_nothing_heavy_and_follows_airflows_prefix(tmp_path):
    settings = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__API__BASE_URL": "http://127.0.0.1:8080/team/"}
    printed = subprocess.check_output([sys.executable, "-c", PROBE], env=os.environ | settings, text=True)
    assert printed.splitlines()[-1] == "[] /team/kmedrift/"
