"""What is usual: every feature is a series over batches, and one rule tells a breach or a swing from the usual."""
