---
- name: Point jobs at the fast network
  hosts: labslurm_fast_network
  gather_facts: false
  environment: &marked {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [fast_network]

- name: Look after a former controller
  hosts: labslurm_former_controller
  gather_facts: false
  environment: *marked
  roles: [former_controller]
