---
- name: Stop the cluster's services and remove its files
  labslurm_retire:
    units: "{{ retire_units }}"
    files: "{{ retire_files }}"
    links_into: "{{ retire_links_into }}"
    patterns: "{{ retire_patterns }}"
    empty_folders: "{{ retire_empty_folders }}"
    packages: "{{ retire_packages }}"
    restart: "{{ retire_restart }}"
