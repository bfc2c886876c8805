---
- name: Set up slurmd
  labslurm_files:
    folders:
      - {path: "{{ slurmd_spool_dir }}"}
      - {path: "{{ slurmd_log_dir }}", owner: slurm}
    files:
      - path: /usr/local/libexec/labslurm/check-gpus
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/check_gpus.py', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/slurmd.service
        content: "{{ lookup('ansible.builtin.template', 'slurmd.service.j2') }}"
      - path: /etc/logrotate.d/slurmd
        content: "{{ lookup('ansible.builtin.template', 'logrotate.j2') }}"
      - path: /etc/systemd/system/slurmd-log-size.service
        content: "{{ lookup('ansible.builtin.template', 'log-size.service.j2') }}"
      - path: /etc/systemd/system/slurmd-log-size.timer
        content: "{{ lookup('ansible.builtin.template', 'log-size.timer.j2') }}"
    service: {name: slurmd, start: "{{ slurmd_start }}"}
