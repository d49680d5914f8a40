"""What concerns a whole store: backup, restore, migrate, its health, and repair."""
