"""`proxy:`, as the plan and `doctor` see it."""
