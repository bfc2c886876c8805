"""Cards that several jobs share."""
