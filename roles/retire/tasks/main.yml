---
- name: Stop the cluster's services
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: false
    state: stopped
  loop: "{{ retire_units }}"

- name: Remove the cluster's files
  labslurm_files:
    absent: "{{ retire_files }}"
