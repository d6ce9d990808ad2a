"""Short-term traffic forecasts on roadside units."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = ["AlertChance", "AlertChange", "BacktestResult", "Forecast", "Forecaster", "Issued", "backtest"]

if TYPE_CHECKING:
    from edgecast.api import AlertChance, AlertChange, BacktestResult, Forecast, Forecaster, Issued, backtest
else:

    def __getattr__(name):
        """Every command imports this package, and most must start without NumPy."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("edgecast.api"), name)

    def __dir__():
        return [*globals(), *__all__]
