"""What a login on a compute node may do without a job."""
