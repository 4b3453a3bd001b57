reference: {kind: fixed, source: "${SAMPLES}/reference.parquet"}
channels: ["connection:drift_alerts"]
