---
__collector_settings: /etc/labslurm-collector.json
__collector_unit: /etc/systemd/system/labslurm-collector.service
__collector_program: /usr/local/libexec/labslurm/collect-samples
