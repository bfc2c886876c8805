"""A backup every night."""
