---
- name: Configure log forwarding
  labslurm_files:
    files: "{{ both + (pruning if log_forwarding_side == 'receiver' else []) }}"
  vars:
    both:
      - path: "{{ __log_forwarding_conf }}"
        content: "{{ lookup('ansible.builtin.template', log_forwarding_side ~ '.conf.j2') }}"
      - path: "{{ __log_forwarding_unit }}"
        content: "{{ lookup('ansible.builtin.template', 'labslurm-logs.service.j2') }}"
    pruning:
      - path: "{{ __log_forwarding_pruning }}"
        content: "{{ lookup('ansible.builtin.template', 'tmpfiles.conf.j2') }}"
  register: log_forwarding_placed

- name: Run log forwarding
  ansible.builtin.systemd_service:
    name: labslurm-logs
    daemon_reload: true
    enabled: true
    state: "{{ 'restarted' if log_forwarding_restart or log_forwarding_placed is changed else 'started' }}"
