---
- name: Open the firewall to the cluster's hosts
  labslurm_firewall:
    kind: "{{ firewall_kind }}"
    peers: "{{ firewall_peers }}"
    ports: "{{ firewall_ports }}"
    job_peers: "{{ firewall_job_peers }}"
    job_ports: "{{ firewall_job_ports }}"
