"""What crosses the boundary: config, payloads, data files and the model file."""
