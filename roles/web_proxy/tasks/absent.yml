---
- name: Stop and remove the site's nginx
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-nginx]
    retire_files: [/etc/systemd/system/labslurm-nginx.service]
    retire_patterns: [/etc/labslurm-nginx, /var/lib/labslurm-nginx]
