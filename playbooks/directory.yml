---
- name: Run the managed directory
  hosts: labslurm_ldap_server
  gather_facts: false
  environment: &marked {LABSLURM_RUN: "{{ labslurm_run | default('') }}"}
  roles: [ldap_server]

- name: Join the directory
  hosts: labslurm_sssd_client
  gather_facts: false
  environment: *marked
  roles: [sssd_client]

- name: Give jobs their owner's home
  hosts: labslurm_job_homes
  gather_facts: false
  environment: *marked
  roles: [job_homes]
