"""Erasing a memory or a text from all that holds it."""
