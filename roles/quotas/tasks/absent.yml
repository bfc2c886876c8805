---
- name: Stop keeping the quotas
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-quotas]
    retire_files: [/etc/systemd/system/labslurm-quotas.service, /etc/labslurm-quotas.json]

- name: Lift the quotas
  ansible.builtin.command:
    argv: [/usr/local/libexec/labslurm/keep-quotas, lift]
    removes: /usr/local/libexec/labslurm/keep-quotas

# The ledger of a file system that is not mounted stays, so that its limits are still known to be ours.
- name: Remove the program that kept them
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: []
    retire_files: [/usr/local/libexec/labslurm/keep-quotas]
    retire_empty_folders: [/var/lib/labslurm-quotas]
