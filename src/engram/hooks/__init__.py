"""`engram hook CLIENT`: what a coding client runs on each event."""
