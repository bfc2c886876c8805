---
argument_specs:
  main:
    short_description: Serve a host's metrics to the cluster's Prometheus
    options:
      node_exporter_enabled:
        description: false takes both services away.
        type: bool
      node_exporter_root:
        description: Where the role monitoring_programs has unpacked the exporter.
      node_exporter_address:
        description: The address that it listens on.
      node_exporter_port:
        description: Its TCP port.
        type: int
      node_exporter_is_controller:
        description: Also report Slurm's nodes and queue, the directory and the backups.
        type: bool
      node_exporter_ignored_types:
        description: A regular expression of the types of file system to leave out.
      node_exporter_secrets:
        description: The text of exporter-web.yml, under that name.
        type: dict
      node_exporter_broken:
        description: The services to restart even if their files are right.
        type: list
        elements: str
