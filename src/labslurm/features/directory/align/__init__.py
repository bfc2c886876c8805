"""`labslurm user align`: giving each user and group one number on all hosts."""
