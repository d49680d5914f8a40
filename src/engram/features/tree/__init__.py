"""The knowledge tree: sorting memories into named branches, and reading it."""
