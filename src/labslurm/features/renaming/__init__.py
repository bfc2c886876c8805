"""What Slurm itself holds of a node that is renamed."""
