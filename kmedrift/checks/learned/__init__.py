"""Two-sample tests under one kernel, which is given or learned from half of the rows."""
