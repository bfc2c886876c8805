---
- name: Run the hooks
  labslurm_hooks:
    scripts: "{{ hooks_scripts }}"
    kept: "{{ hooks_kept }}"
    host: "{{ inventory_hostname }}"
    environment: "{{ hooks_environment }}"
