---
- name: Place the idle watch
  labslurm_files:
    files:
      - path: /usr/local/libexec/labslurm/idle
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/idle.py') }}\n"
        mode: "0755"
      - {path: /etc/systemd/system/labslurm-idle.service, content: "{{ lookup('ansible.builtin.template', 'service.j2') }}"}
      - {path: /etc/systemd/system/labslurm-idle.timer, content: "{{ lookup('ansible.builtin.template', 'timer.j2') }}"}
      - {path: /usr/local/libexec/labslurm/keep-reason, content: "{{ lookup('ansible.builtin.file', 'keep-reason') }}\n", mode: "0755"}
      - path: /etc/systemd/system/labslurm-keep-reason.service
        content: "{{ lookup('ansible.builtin.template', 'keep-reason.service.j2') }}"
  register: power_idle_placed

- name: Run the idle watch
  ansible.builtin.systemd_service:
    name: labslurm-idle.timer
    daemon_reload: true
    enabled: true
    state: "{{ 'restarted' if power_idle_restart or power_idle_placed is changed else 'started' }}"

- name: Keep a drain's reason at each boot
  ansible.builtin.systemd_service:
    name: labslurm-keep-reason.service
    enabled: true
