"""What the centre is sent: forecasts by way of the outbox, and the status."""
