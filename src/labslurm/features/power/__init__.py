"""Powering idle nodes off."""
