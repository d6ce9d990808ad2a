"""Vehicle events and running counters in, whole intervals out."""
