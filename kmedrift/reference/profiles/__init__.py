"""How a batch is remembered: by counts over all its rows, and by a small sample that gives no cell away."""
