"""Writing memories and the log."""
