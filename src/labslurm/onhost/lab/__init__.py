"""`lab`, the users' command. `snapshot` reads Slurm, `cards` and `why` decide, and only `cli` prints."""
