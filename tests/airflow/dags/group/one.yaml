name: one
source: ${SAMPLES}/faulty.parquet
