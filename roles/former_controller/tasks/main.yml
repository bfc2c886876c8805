---
- name: Take slurmctld off this host
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [slurmctld, slurmctld-log-size.timer]
    retire_files:
      - /etc/systemd/system/slurmctld.service
      - /etc/systemd/system/slurmctld-log-size.service
      - /etc/systemd/system/slurmctld-log-size.timer
      - /etc/logrotate.d/slurmctld
    retire_patterns: [/etc/systemd/system/slurmctld.service.d/labslurm-*.conf]
    retire_empty_folders: [/etc/systemd/system/slurmctld.service.d]
  when: former_controller_successor | length > 0

- name: Pass on what comes to its port
  labslurm_files:
    files:
      - {path: "{{ __former_controller_unit }}.socket", content: "{{ lookup('ansible.builtin.template', 'socket.j2') }}"}
      - {path: "{{ __former_controller_unit }}.service", content: "{{ lookup('ansible.builtin.template', 'service.j2') }}"}
    service:
      name: labslurm-former-controller.socket
      restart: "{{ 'always' if former_controller_restart else 'on_change' }}"
  when: former_controller_successor | length > 0

- name: Stop passing on
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-former-controller.socket, labslurm-former-controller.service]
    retire_files: ["{{ __former_controller_unit }}.socket", "{{ __former_controller_unit }}.service"]
  when: former_controller_successor | length == 0
