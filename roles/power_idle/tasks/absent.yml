---
- name: Look for labslurm-idle.timer
  ansible.builtin.stat:
    path: /etc/systemd/system/labslurm-idle.timer
  register: power_idle_unit

- name: Stop the idle watch
  when: power_idle_unit.stat.exists
  ansible.builtin.systemd_service:
    name: labslurm-idle.timer
    enabled: false
    state: stopped

- name: Remove the idle watch
  labslurm_files:
    absent:
      - /etc/systemd/system/labslurm-idle.timer
      - /etc/systemd/system/labslurm-idle.service
      - /usr/local/libexec/labslurm/idle
      - /etc/systemd/system/multi-user.target.wants/labslurm-keep-reason.service
      - /etc/systemd/system/labslurm-keep-reason.service
      - /usr/local/libexec/labslurm/keep-reason
