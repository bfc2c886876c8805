---
- name: Run log forwarding
  labslurm_files:
    # The receiver has no right to write in a /var/log that is not root's.
    folders: "{{ [{'path': log_forwarding_store, 'mode': '0700'}] if log_forwarding_side == 'receiver' else [] }}"
    files: "{{ both + (receiving if log_forwarding_side == 'receiver' else []) }}"
    service:
      name: labslurm-logs
      restart: "{{ 'always' if log_forwarding_restart else 'on_change' }}"
  vars:
    both:
      - path: "{{ __log_forwarding_conf }}"
        content: "{{ lookup('ansible.builtin.template', log_forwarding_side ~ '.conf.j2') }}"
        mode: "0600"
      - path: "{{ __log_forwarding_unit }}"
        content: "{{ lookup('ansible.builtin.template', 'labslurm-logs.service.j2') }}"
    receiving:
      - path: "{{ __log_forwarding_program }}"
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/keep_logs.py', rstrip=false) }}"
        mode: "0755"
      - path: "{{ __log_forwarding_pruning }}"
        content: "{{ lookup('ansible.builtin.template', 'tmpfiles.conf.j2') }}"
