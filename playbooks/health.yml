---
- name: Place the health check
  hosts: labslurm_health_check
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [health_check]
