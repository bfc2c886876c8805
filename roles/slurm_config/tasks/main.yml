---
- name: Write Slurm's configuration
  labslurm_files:
    files: "{{ slurm_config_files }}"
