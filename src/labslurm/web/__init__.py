"""The web site: JupyterHub with the cluster's pages. It runs on one host, which has no more of labslurm than onhost."""
