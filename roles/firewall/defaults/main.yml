---
firewall_job_peers: []
firewall_job_ports: []
