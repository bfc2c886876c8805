---
- name: Stop the watch
  ansible.builtin.command:
    argv: [systemctl, disable, --now, labslurm-homes.path]
    removes: /etc/systemd/system/labslurm-homes.path

- name: Remove its files
  labslurm_files:
    absent:
      - /etc/systemd/system/labslurm-homes.path
      - /etc/systemd/system/labslurm-homes.service
      - /usr/local/libexec/labslurm/make-homes
