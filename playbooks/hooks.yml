---
- name: Run the administrator's scripts
  hosts: labslurm_hooks
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [hooks]
