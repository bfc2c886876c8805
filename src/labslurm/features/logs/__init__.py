"""Forwarding logs to the controller."""
