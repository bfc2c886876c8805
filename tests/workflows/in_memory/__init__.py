"""Hosts and a Slurm in memory, behind labslurm's transport, so that whole commands run in a unit test.

They keep the state that a command reads back, and answer as booted hosts do. They prove nothing about a role or about
Slurm itself: that is for the scenarios.
"""
