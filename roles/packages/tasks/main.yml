---
- name: Install packages
  labslurm_apt:
    names: "{{ packages_names }}"
