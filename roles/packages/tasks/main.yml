---
- name: Install packages
  labslurm_apt:
    names: "{{ packages_names }}"
    newer_than: "{{ packages_newer_than }}"
    root: "{{ packages_root }}"
    environment: "{{ packages_environment }}"
