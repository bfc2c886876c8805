"""`make bench`: how long labslurm takes, as ratios to baselines from the same run."""
