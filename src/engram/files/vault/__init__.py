"""The living vault: a note for each memory, which the user may edit."""
