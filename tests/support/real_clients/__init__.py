"""The real coding clients, run against a mock model in a sandbox. `scripts/test_tools.py` installs them."""
