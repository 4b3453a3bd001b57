"""Real Spark on loopback: a driver and two executor processes of one core each."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession

OPTIONS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.master.rest.enabled": "false",
    "spark.log.level": "ERROR",
    "spark.sql.shuffle.partitions": "4",
    "spark.sql.session.timeZone": "UTC",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
}


@contextmanager
def cluster(options, *, brief=False):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in ("bin", "jars", "python"):  # workers write their logs under Spark's home
            Path(folder, name).symlink_to(Path(pyspark.__file__).parent / name)
        environment = {
            "SPARK_HOME": folder,
            "SPARK_SCALA_VERSION": "2.13",  # its launcher would look for a source build
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "SPARK_LOCAL_DIRS": folder,
            "PYSPARK_PYTHON": sys.executable,
            # Short jobs end before the optimising compiler pays.
            **({"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"} if brief else {}),
        }
        with mock.patch.dict(os.environ, environment):
            settings = {**OPTIONS, "spark.sql.warehouse.dir": folder, **options}
            session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
            try:
                yield session
            finally:
                session.stop()
