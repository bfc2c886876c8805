"""What jobs do with their cards."""
