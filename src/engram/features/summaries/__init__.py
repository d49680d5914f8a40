"""Summaries of sessions, and digests by day, week and month."""
