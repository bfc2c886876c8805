---
- name: Keep the accounting database
  hosts: labslurm_slurmdbd
  gather_facts: false
  environment: &marked {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [slurmdbd]

- name: Enrol users as they submit
  hosts: labslurm_slurm_enrol
  gather_facts: false
  environment: *marked
  roles: [slurm_enrol]
