---
- name: Remove Prometheus, and keep its metrics
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-prometheus.service, labslurm-alertmanager.service, labslurm-notifier.service]
    retire_files:
      - /etc/systemd/system/labslurm-prometheus.service
      - /etc/systemd/system/labslurm-alertmanager.service
      - /etc/systemd/system/labslurm-notifier.service
      - /etc/labslurm-monitoring/controller.json
      - /etc/labslurm-monitoring/reader-password
      - /etc/labslurm-monitoring/rules.yml
      - /etc/labslurm-monitoring/targets.json
      - /var/lib/labslurm-prometheus
      - /var/lib/labslurm-alertmanager
    retire_patterns:
      - /etc/labslurm-monitoring/prometheus*.yml
      - /etc/labslurm-monitoring/alertmanager*.yml
      - /var/lib/private/labslurm-alertmanager
    retire_empty_folders: [/etc/labslurm-monitoring]
