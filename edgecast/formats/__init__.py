"""What crosses the boundary: payloads, topics, the status and the model file."""
