"""The steps of `labslurm update` and `labslurm reboot`."""
