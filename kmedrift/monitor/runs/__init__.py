"""One run of a monitor: `evaluate` reads and tests, `record` stores and alerts."""
