---
argument_specs:
  main:
    short_description: Run JupyterHub with the cluster's pages
    description: It needs the role jupyter before it, and listens only on a socket for the role web_proxy.
    options:
      web_hub_enabled:
        description: False removes it with its sessions. Notebooks' jobs run on.
        type: bool
      web_hub_restart:
        description: Restart the service even if its files are right. No notebook ends.
        type: bool
      web_hub_settings:
        description: The fields of `Settings` in labslurm/web/settings.py, other than the password.
        type: dict
      web_hub_prometheus_password:
        description: The password of Prometheus's user `reader`.
        no_log: true
