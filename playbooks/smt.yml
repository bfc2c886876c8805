---
- name: Switch hardware threads
  hosts: labslurm_smt
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [smt]
