ARG AIRFLOW_VERSION=3.4.1
FROM apache/airflow:slim-${AIRFLOW_VERSION}-python3.12

COPY --chown=airflow:root pyproject.toml README.md LICENSE /tmp/kmedrift/
COPY --chown=airflow:root kmedrift /tmp/kmedrift/kmedrift
# Naming the image's own Airflow keeps pip from replacing it.
RUN pip install --no-cache-dir "apache-airflow[postgres]==${AIRFLOW_VERSION}" "/tmp/kmedrift[airflow,gx,demo,postgres]"

COPY --chown=airflow:root dags /opt/airflow/dags
COPY --chown=airflow:root docker/load_flights.py /opt/airflow/docker/
