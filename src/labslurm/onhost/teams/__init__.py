"""What teams need on the hosts: who is in which, and where a job goes that names no partition."""
