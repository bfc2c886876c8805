---
sampler_enabled: true
sampler_restart: false
sampler_node: "{{ inventory_hostname_short }}"
sampler_accepted_gpus: /etc/slurm/accepted-gpus.json
sampler_minors: []
sampler_port: 296
