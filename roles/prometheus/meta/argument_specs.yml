---
argument_specs:
  main:
    short_description: Run the cluster's Prometheus, its Alertmanager and the service that sends alerts
    options:
      prometheus_enabled:
        description: false takes the services away, and keeps the metrics.
        type: bool
      prometheus_root:
        description: Where the role monitoring_programs has unpacked them.
      prometheus_listen:
        description: Prometheus' ADDRESS:PORT.
      prometheus_alertmanager_listen:
        description: Alertmanager's ADDRESS:PORT.
      prometheus_keep_days:
        description: How long metrics are kept.
        type: int
      prometheus_max_gb:
        description: The most that they take.
        type: int
      prometheus_rules:
        description: The text of the alerts' rules.
      prometheus_targets:
        description: The text of the list of hosts, for file_sd_configs.
      prometheus_secrets:
        description: The texts of the files that hold a password, by name.
        type: dict
      prometheus_broken:
        description: The services to restart even if their files are right.
        type: list
        elements: str
