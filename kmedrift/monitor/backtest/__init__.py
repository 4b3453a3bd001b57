"""Replaying a table's history through a monitor."""

from kmedrift.monitor.backtest.running import Backtest, backtest

__all__ = ["Backtest", "backtest"]
