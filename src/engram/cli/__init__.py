"""The command line. Each command is a thin module that calls `Engram`; `app.py` lists them."""
