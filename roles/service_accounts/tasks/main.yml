---
- name: Create the service accounts
  labslurm_accounts:
    accounts: "{{ service_accounts_list }}"
    renumber: "{{ service_accounts_renumber | bool }}"
