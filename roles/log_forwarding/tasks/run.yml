---
- name: Run log forwarding
  labslurm_files:
    files: "{{ both + (pruning if log_forwarding_side == 'receiver' else []) }}"
    service:
      name: labslurm-logs
      restart: "{{ 'always' if log_forwarding_restart else 'on_change' }}"
  vars:
    both:
      - path: "{{ __log_forwarding_conf }}"
        content: "{{ lookup('ansible.builtin.template', log_forwarding_side ~ '.conf.j2') }}"
      - path: "{{ __log_forwarding_unit }}"
        content: "{{ lookup('ansible.builtin.template', 'labslurm-logs.service.j2') }}"
    pruning:
      - path: "{{ __log_forwarding_pruning }}"
        content: "{{ lookup('ansible.builtin.template', 'tmpfiles.conf.j2') }}"
