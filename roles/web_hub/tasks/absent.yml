---
- name: Stop and remove the hub
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-hub]
    retire_files: ["{{ __web_hub_unit }}", "{{ __web_hub_settings }}"]
    retire_patterns: ["{{ __web_hub_code }}", /var/lib/labslurm-hub]
