"""The log of readings and forecasts on the card. The rest of the daemon goes through `store.Store`."""
