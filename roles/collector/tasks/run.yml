---
- name: Place the code of the collector
  ansible.builtin.include_role:
    name: onhost

- name: Run the collector
  labslurm_files:
    files:
      - path: "{{ __collector_program }}"
        content: "{{ lookup('ansible.builtin.file', 'collect-samples', rstrip=false) }}"
        mode: "0755"
      - path: "{{ __collector_settings }}"
        content: "{{ lookup('ansible.builtin.template', 'settings.json.j2') }}"
        mode: "0600"
      - path: "{{ __collector_unit }}"
        content: "{{ lookup('ansible.builtin.file', 'labslurm-collector.service', rstrip=false) }}"
    service:
      name: labslurm-collector
      restart: "{{ 'always' if collector_restart else 'on_change' }}"
