"""Folders that mirror the store: a vault, and a repository's `.memory/`."""
