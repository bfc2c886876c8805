"""What a switch to another build of Slurm adds to a change."""
