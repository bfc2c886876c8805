---
- name: Export folders
  hosts: labslurm_shared_exports
  gather_facts: false
  environment: &marked {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [shared_exports]

- name: Make home folders for the hosts that cannot
  hosts: labslurm_shared_homes
  gather_facts: false
  environment: *marked
  roles: [shared_homes]

- name: Mount shared folders
  hosts: labslurm_shared_mounts
  gather_facts: false
  environment: *marked
  roles: [shared_mounts]

- name: Format scratch disks
  hosts: labslurm_scratch_disks
  gather_facts: false
  environment: *marked
  roles: [scratch_disks]

- name: Give jobs their own folders
  hosts: labslurm_job_folders
  gather_facts: false
  environment: *marked
  roles: [job_folders]

- name: Make nodes wait for their mounts
  hosts: labslurm_required_mounts
  gather_facts: false
  environment: *marked
  roles: [required_mounts]
