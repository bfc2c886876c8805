---
- name: Forward logs
  hosts: labslurm_log_forwarding
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [log_forwarding]
