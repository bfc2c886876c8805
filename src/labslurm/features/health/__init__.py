"""The health check on each node."""
