"""Disk quotas."""
