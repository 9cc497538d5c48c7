"""Products and candidate retrieval."""
