"""What a person sees, with no NumPy: `status` and `check --listen` at the cabinet, `watch` at the centre."""
