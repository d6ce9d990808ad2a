"""Looking at units: `edgecast status` at the cabinet, and `edgecast watch` at the centre. No NumPy."""
