---
- name: Let slurmctld switch the nodes
  hosts: labslurm_power_control
  gather_facts: false
  environment: &marked {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [power_control]

- name: Have nodes watch for idleness
  hosts: labslurm_power_idle
  gather_facts: false
  environment: *marked
  roles: [power_idle]
