"""SQL, migrations and the database dialects."""
