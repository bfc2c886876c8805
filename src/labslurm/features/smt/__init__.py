"""Turning off hardware threads."""
