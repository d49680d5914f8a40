"""Using a store that another process holds open."""
