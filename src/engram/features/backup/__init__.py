"""Backups, restoring and repair."""
