"""The back-test of alerts, which the scorecard and the report share."""
