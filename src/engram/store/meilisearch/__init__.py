"""Meilisearch, the optional copy of the memories that is searched for misspelt words."""
