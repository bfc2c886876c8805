---
# A cluster from labslurm's roles alone. docs/how-to/roles.md says how to run it.
- name: Prepare the hosts
  hosts: controller:compute
  become: true
  any_errors_fatal: true
  roles: [service_accounts, packages, munge]

- name: Compile Slurm once
  hosts: controller
  become: true
  roles:
    - {role: packages, packages_names: "{{ build_packages }}"}
    - slurm_build

- name: Install it everywhere
  hosts: controller:compute
  become: true
  any_errors_fatal: true
  roles: [slurm_install]

- name: Place the configuration
  hosts: controller:compute
  become: true
  any_errors_fatal: true
  tags: [configure]
  roles: [slurm_config]

- name: Start the controller
  hosts: controller
  become: true
  tags: [configure]
  roles: [slurmctld]

- name: Start the nodes
  hosts: compute
  become: true
  tags: [configure]
  roles: [health_check, job_ipc, slurmd]
