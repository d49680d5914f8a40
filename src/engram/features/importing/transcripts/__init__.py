"""Past sessions, read as a stream. What is particular to a client's files is in its module under `clients`."""
