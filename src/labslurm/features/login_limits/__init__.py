"""What one user may take of a login host."""
