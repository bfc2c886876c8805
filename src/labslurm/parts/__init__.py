"""The parts of a cluster beyond Slurm itself. Each is a package with its own pure and acting modules."""
