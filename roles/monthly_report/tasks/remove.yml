---
# systemd counts a report that is being made as starting, and would remember one that failed.
- name: Stop the report that is being made  # noqa: command-instead-of-module
  ansible.builtin.shell: "systemctl stop labslurm-report.timer labslurm-report.service; systemctl reset-failed labslurm-report.service; true"
  changed_when: false

- name: Remove its timer and its files
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-report.timer]
    retire_files:
      - /etc/labslurm-report.json
      - /etc/systemd/system/labslurm-report.service
      - /etc/systemd/system/labslurm-report.timer
      - /usr/local/libexec/labslurm/mail-report
      - /var/lib/systemd/timers/stamp-labslurm-report.timer
    retire_patterns: [/usr/local/libexec/labslurm/report, /var/lib/labslurm-report]
