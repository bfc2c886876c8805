---
- name: Tie SSH logins to jobs
  hosts: labslurm_ssh_needs_job
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [ssh_needs_job]

- name: Close the cards to logins
  hosts: labslurm_gpus_need_job
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [gpus_need_job]

- name: Let users fetch their files from nodes
  hosts: labslurm_node_files
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [node_files]
