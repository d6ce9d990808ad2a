"""What a person sees: `status` and `check` at the cabinet, `watch` at the centre."""
