name: two
source: ${SAMPLES}/faulty.parquet
period: 1D
