"""How memories and turns get into the store, and how they are erased. Start at `remember.py`."""
