"""Short-term traffic forecasts on roadside units."""

__version__ = "0.1.0"
