"""Memories from users' files."""
