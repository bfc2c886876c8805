"""Turn a lab's own GPU servers into a Slurm cluster."""
