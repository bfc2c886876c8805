"""SSH to a compute node only with a job there."""
