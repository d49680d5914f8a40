"""Memory inside coding clients: their hooks and their set-up."""
