name: flights
source: {url: "connection:warehouse", table: flights}
time_column: time_hour
period: 1D
timezone: America/New_York
reference: rolling
channels: ["connection:drift_alerts"]
