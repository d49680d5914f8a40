"""Connections, transactions, visibility and migrations, on SQLite and PostgreSQL."""
