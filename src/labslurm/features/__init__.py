"""What a cluster has beyond Slurm itself, one folder for each."""
