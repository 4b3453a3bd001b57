"""What is remembered of a reference, and its periods."""
