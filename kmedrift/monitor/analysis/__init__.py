"""Questions about a monitor's stored batches."""
