"""What Engram reads from git."""
