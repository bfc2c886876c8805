"""The web site: JupyterHub and the cluster's pages."""
