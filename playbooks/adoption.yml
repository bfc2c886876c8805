---
- name: Look after the old Slurm
  hosts: labslurm_old_slurm
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [old_slurm]
