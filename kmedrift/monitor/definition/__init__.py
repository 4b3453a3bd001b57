"""What a monitor is: its keys, its file, and where its batches are."""
