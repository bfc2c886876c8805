"""Shared folders and scratch."""
