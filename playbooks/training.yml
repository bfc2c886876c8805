---
- name: Look after jobs' shared memory
  hosts: labslurm_job_ipc
  gather_facts: false
  environment: {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [job_ipc]
