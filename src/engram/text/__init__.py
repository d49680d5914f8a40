"""Pure functions on text: words, dates, secrets."""
