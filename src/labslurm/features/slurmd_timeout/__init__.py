"""Putting SlurmdTimeout back after a run that turned it off and was cut short."""
