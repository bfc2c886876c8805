---
- name: Set up slurmctld
  labslurm_files:
    folders:
      - {path: "{{ slurmctld_state_dir }}", owner: slurm, mode: "0700"}
      - {path: "{{ slurmctld_log_dir }}", owner: slurm}
    files:
      - path: /etc/systemd/system/slurmctld.service
        content: "{{ lookup('ansible.builtin.template', 'slurmctld.service.j2') }}"
      - path: /etc/logrotate.d/slurmctld
        content: "{{ lookup('ansible.builtin.template', 'logrotate.j2') }}"
      - path: /etc/systemd/system/slurmctld-log-size.service
        content: "{{ lookup('ansible.builtin.template', 'log-size.service.j2') }}"
      - path: /etc/systemd/system/slurmctld-log-size.timer
        content: "{{ lookup('ansible.builtin.template', 'log-size.timer.j2') }}"
    service: {name: slurmctld, start: "{{ slurmctld_start }}"}
