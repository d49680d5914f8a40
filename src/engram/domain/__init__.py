"""The vocabulary that every other package shares: memories, turns, errors, settings."""
