"""Links between memories, and the entities that they name."""
