"""Memories as Markdown files that an agent without Engram can start from."""
