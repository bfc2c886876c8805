---
- name: Remove the node exporter
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-node-exporter.service, labslurm-host-metrics.service]
    retire_files:
      - /etc/systemd/system/labslurm-node-exporter.service
      - /etc/systemd/system/labslurm-host-metrics.service
      - /etc/labslurm-monitoring/host.json
      - /etc/labslurm-monitoring/exporter-web.yml
    retire_patterns: [/run/labslurm-metrics/host-*.prom]
    retire_empty_folders: [/etc/labslurm-monitoring]
