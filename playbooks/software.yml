---
- name: Install conda
  hosts: labslurm_conda
  gather_facts: false
  environment: &marked {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [conda]

- name: Set up Environment Modules
  hosts: labslurm_modules
  gather_facts: false
  environment: *marked
  roles: [modules]
