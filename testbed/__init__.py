"""What tests and benchmarks share: simulated tables, planted faults, and real servers on loopback."""
