"""A module for each command: read flags, call an operation, print."""
