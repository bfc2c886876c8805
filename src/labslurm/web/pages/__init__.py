"""The pages, by their paths under /hub. They come before JupyterHub's own, and hide those that they replace."""

from tornado.web import RedirectHandler, StaticFileHandler

from labslurm.web.pages import base, cluster, health, jobs, notebook, notebook_api, usage

_JOB = r"([0-9]{1,10}(?:_[0-9]{1,10})?)"
ROUTES = (
    (r"/cluster", cluster.ClusterPage),
    (r"/notebook", notebook.NotebookPage),
    (r"/jobs", jobs.JobsPage),
    (rf"/jobs/{_JOB}", jobs.JobPage),
    (r"/usage", usage.UsagePage),
    (r"/health", health.HealthPage),
    (r"/health/([\w.-]{1,253})", health.NodePage),
    (r"/logout", base.Logout),
    (r"/notebook-route", notebook_api.Route),
    (r"/api/notebook-started", notebook_api.Started),
    (r"/assets/(.*)", StaticFileHandler, {"path": str(base.STATIC)}),
    (r"/(?:home|spawn|token|admin|user).*", RedirectHandler, {"url": "/hub/notebook", "permanent": False}),
)
