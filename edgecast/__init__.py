"""Short-term traffic forecasts on roadside units."""

__version__ = "0.2.0"
