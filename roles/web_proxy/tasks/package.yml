---
# The package would start a server of its own on port 80. The note outlives a run that is cut off.
- name: Keep the package's own service from starting
  ansible.builtin.shell:
    cmd: touch /etc/labslurm-nginx.installing && systemctl mask --no-reload nginx.service
  changed_when: true

- name: Install nginx
  ansible.builtin.include_role:
    name: packages
  vars:
    packages_names: [nginx]

- name: Leave that service off, for the lab to turn on  # noqa: command-instead-of-module
  ansible.builtin.shell:
    cmd: systemctl unmask --no-reload nginx.service && systemctl disable nginx.service && rm /etc/labslurm-nginx.installing
  changed_when: true
