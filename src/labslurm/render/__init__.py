"""A cluster as files."""
