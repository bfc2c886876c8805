"""Tables of data: paths, Slurm series and distributions."""
