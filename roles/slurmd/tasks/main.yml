---
- name: Set up slurmd
  labslurm_files:
    folders:
      - {path: "{{ slurmd_spool_dir }}"}
      - {path: "{{ slurmd_log_dir }}", owner: slurm}
    files:
      - path: /usr/local/libexec/labslurm/check-gpus
        content: "{{ lookup('ansible.builtin.file', 'check_gpus.py', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/slurmd.service
        content: "{{ lookup('ansible.builtin.template', 'slurmd.service.j2') }}"
      - path: /etc/logrotate.d/slurmd
        content: "{{ lookup('ansible.builtin.template', 'logrotate.j2') }}"

- name: Enable slurmd
  ansible.builtin.systemd_service:
    name: slurmd
    daemon_reload: true
    enabled: true
    state: "{{ 'started' if slurmd_start else omit }}"
