"""Modules, MPI, conda and extra packages."""
