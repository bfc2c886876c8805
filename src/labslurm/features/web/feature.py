"""JupyterHub and the cluster's pages, behind nginx."""

from labslurm.engine.feature import Feature


class WebFeature(Feature):
    name = "web"
