"""The vocabulary that all else shares: records, errors, limits, settings and the clock."""
