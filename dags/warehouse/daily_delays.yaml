# A summary: a few rows for each date.
name: daily_delays
source: {table: daily_delays}
time_column: day
period: 1D
unique_key: [origin]
