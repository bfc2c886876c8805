---
- name: Take the clean-up of shared memory over from logind
  labslurm_files:
    files:
      - path: "{{ __job_ipc_drop_in }}"
        content: "{{ lookup('ansible.builtin.file', 'logind.conf', rstrip=false) }}"
      - path: "{{ __job_ipc_program }}"
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/sweep_ipc.py', rstrip=false) }}"
        mode: "0755"
      - path: "{{ __job_ipc_unit }}.service"
        content: "{{ lookup('ansible.builtin.template', 'service.j2') }}"
      - path: "{{ __job_ipc_unit }}.timer"
        content: "{{ lookup('ansible.builtin.file', 'labslurm-sweep-ipc.timer', rstrip=false) }}"
    service: {name: labslurm-sweep-ipc.timer, unmask: true, restart: on_change}
  register: job_ipc_placed
  when: job_ipc_enabled

- name: Give the clean-up back to logind
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-sweep-ipc.timer]
    retire_files:
      - "{{ __job_ipc_drop_in }}"
      - "{{ __job_ipc_program }}"
      - "{{ __job_ipc_unit }}.service"
      - "{{ __job_ipc_unit }}.timer"
  when: not job_ipc_enabled

# A restart would end desktop sessions. One that is not running reads its files when it starts.
- name: Have logind read its files again
  ansible.builtin.shell: "! systemctl is-active --quiet systemd-logind || systemctl kill --kill-who=main -s HUP systemd-logind"
  changed_when: true
  when: job_ipc_restart or job_ipc_placed is changed or not job_ipc_enabled
