---
- name: List the folders that jobs need
  labslurm_files:
    files: "{{ required_mounts_files }}"
    absent: "{{ required_mounts_absent }}"

- name: Tell systemd
  ansible.builtin.systemd_service:
    daemon_reload: true
