"""Living with cloud-init."""
