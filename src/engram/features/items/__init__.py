"""Items: JSON objects that a framework stores by path, apart from memories."""
