"""Connections between the nodes of one job, as NCCL, gloo and MPI make them."""
