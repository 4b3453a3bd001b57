"""HTML pages and their charts. Only a backtest's picture needs Matplotlib."""
