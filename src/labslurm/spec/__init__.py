"""What the administrator wants: the inventory and labslurm.yml."""
