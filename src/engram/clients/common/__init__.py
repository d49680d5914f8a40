"""What the modules of the clients are built from. Nothing here names a client."""
