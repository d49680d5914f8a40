"""Finding and ranking memories and turns."""
