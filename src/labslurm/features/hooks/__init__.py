"""The administrator's own scripts."""
