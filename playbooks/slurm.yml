---
# labslurm puts a host in the group labslurm_<role> when that role has work to do there.
- name: Create the service accounts
  hosts: labslurm_service_accounts
  gather_facts: false
  # The mark lets a host find and end the processes of a run that was cut off.
  environment: &marked {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [service_accounts]

- name: Name the hosts
  hosts: labslurm_hosts_file
  gather_facts: false
  environment: *marked
  roles: [hosts_file]

- name: Keep the hosts' names across boots
  hosts: labslurm_hosts_at_boot
  gather_facts: false
  environment: *marked
  roles: [hosts_at_boot]

- name: Install packages
  hosts: labslurm_packages
  gather_facts: false
  environment: *marked
  roles: [packages]

- name: Unpack MariaDB beside MySQL
  hosts: labslurm_private_mariadb
  gather_facts: false
  environment: *marked
  roles: [private_mariadb]

- name: Run munge
  hosts: labslurm_munge
  gather_facts: false
  environment: *marked
  roles: [munge]

- name: Keep clocks in step
  hosts: labslurm_time_sync
  gather_facts: false
  environment: *marked
  roles: [time_sync]

- name: Build Slurm
  hosts: labslurm_slurm_build
  gather_facts: false
  environment: *marked
  roles: [slurm_build]

- name: Install Slurm
  hosts: labslurm_slurm_install
  gather_facts: false
  environment: *marked
  roles: [slurm_install]

- name: Open firewalls
  hosts: labslurm_firewall
  gather_facts: false
  environment: *marked
  roles: [firewall]

- name: Configure Slurm
  hosts: labslurm_slurm_config
  gather_facts: false
  environment: *marked
  roles: [slurm_config]

- name: Set up the controller
  hosts: labslurm_slurmctld
  gather_facts: false
  environment: *marked
  roles: [slurmctld]

- name: Set up the nodes
  hosts: labslurm_slurmd
  gather_facts: false
  environment: *marked
  roles: [slurmd]

- name: Retire hosts
  hosts: labslurm_retire
  gather_facts: false
  environment: *marked
  roles: [retire]
