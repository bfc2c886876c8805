"""labslurm.yml: its keys, reading it and editing it."""
