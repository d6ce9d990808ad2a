"""Short-term traffic forecasts on roadside units."""
