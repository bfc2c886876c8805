---
# It may be waiting for this run's lock, which systemd counts as starting and not as running.
- name: Stop tonight's backup
  ansible.builtin.shell: "systemctl stop labslurm-backup.timer labslurm-backup.service; systemctl reset-failed labslurm-backup.service; true"
  changed_when: false

- name: Remove its timer and its files
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-backup.timer]
    retire_files:
      - /etc/labslurm-backup.json
      - /etc/systemd/system/labslurm-backup.service
      - /etc/systemd/system/labslurm-backup.timer
      - /usr/local/libexec/labslurm/nightly-backup
      - /var/lib/systemd/timers/stamp-labslurm-backup.timer
    retire_patterns: [/var/lib/labslurm-backup]
