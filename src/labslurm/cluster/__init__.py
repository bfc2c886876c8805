"""Nodes, GPUs, partitions and ids."""
