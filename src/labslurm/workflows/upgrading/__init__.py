"""What a switch to another build of Slurm adds to the one flow."""
