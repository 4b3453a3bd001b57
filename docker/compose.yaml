# Airflow, PostgreSQL and the example DAGs, for trying kmedrift on one machine. See docs/airflow.md.
x-airflow: &airflow
  image: kmedrift-airflow
  pull_policy: never
  volumes:
    - logs:/opt/airflow/logs
  environment:
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://kmedrift:${POSTGRES_PASSWORD}@postgres:5432/airflow
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__PARALLELISM: "2"
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin # a name and a role; Airflow makes up the password
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run python3 docker/make_env.py first}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run python3 docker/make_env.py first}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run python3 docker/make_env.py first}
    AIRFLOW_CONN_WAREHOUSE: postgres://kmedrift:${POSTGRES_PASSWORD}@postgres:5432/warehouse
    AIRFLOW_CONN_KMEDRIFT_DEFAULT: postgres://kmedrift:${POSTGRES_PASSWORD}@postgres:5432/drift
    AIRFLOW_CONN_DRIFT_ALERTS: '{"conn_type": "kmedrift", "password": "${ALERT_URL}"}'
    # Great Expectations and the kmedrift command know nothing of Airflow's connections.
    WAREHOUSE_URL: postgresql+psycopg://kmedrift:${POSTGRES_PASSWORD}@postgres:5432/warehouse
    KMEDRIFT_STORE: postgresql+psycopg://kmedrift:${POSTGRES_PASSWORD}@postgres:5432/drift
    ALERT_URL: ${ALERT_URL}
    GX_ANALYTICS_ENABLED: "false"

x-service: &service
  <<: *airflow
  depends_on:
    set-up:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: kmedrift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run python3 docker/make_env.py first}
    ports:
      - 127.0.0.1:5433:5432
    volumes:
      - database:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      # Over TCP, which the image opens only once it has created the databases.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, kmedrift]
      interval: 2s
      retries: 60

  set-up:
    <<: *airflow
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: [bash, -c, airflow db migrate && python docker/load_flights.py]
    depends_on:
      postgres:
        condition: service_healthy

  api-server:
    <<: *service
    command: [airflow, api-server]
    ports:
      - 127.0.0.1:8080:8080

  scheduler:
    <<: *service
    command: [airflow, scheduler, --skip-serve-logs]

  dag-processor:
    <<: *service
    command: [airflow, dag-processor]

volumes:
  database:
  logs:
