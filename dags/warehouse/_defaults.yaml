# Every monitor in this folder has these keys, unless its own file gives them.
source: {url: "connection:warehouse"}
timezone: America/New_York
channels: ["connection:drift_alerts"]
