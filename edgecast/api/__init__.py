"""What `from edgecast import ...` gives. Only those names are public; docs/python.md describes them."""

from edgecast.api.batch import BacktestResult, backtest
from edgecast.api.records import AlertChance, AlertChange, Forecast, Issued
from edgecast.api.stream import Forecaster

__all__ = ["AlertChance", "AlertChange", "BacktestResult", "Forecast", "Forecaster", "Issued", "backtest"]
