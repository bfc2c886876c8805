---
job_ipc_enabled: true
job_ipc_node_name: "{{ inventory_hostname_short }}"
job_ipc_restart: false
