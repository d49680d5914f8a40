"""Registering Engram with coding clients, and taking it out again."""
