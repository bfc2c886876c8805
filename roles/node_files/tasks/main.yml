---
- name: Place the command and the service
  labslurm_files:
    files: "{{ command + (units if node_files_address else []) }}"
    service: "{{ listener if node_files_address else omit }}"
  vars:
    command:
      - path: /usr/local/libexec/labslurm/node-files
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/node_files.py') }}\n"
        mode: "0755"
      - {path: /usr/local/bin/labslurm-fetch, mode: "0755", content: "{{ lookup('ansible.builtin.template', 'fetch.j2') }}"}
    units:
      - {path: /etc/systemd/system/labslurm-files.socket, content: "{{ lookup('ansible.builtin.template', 'socket.j2') }}"}
      - {path: /etc/systemd/system/labslurm-files@.service, content: "{{ lookup('ansible.builtin.template', 'service.j2') }}"}
    listener: {name: labslurm-files.socket, restart: "{{ 'always' if node_files_restart else 'on_change' }}"}
  when: node_files_enabled

- name: Remove what this host no longer needs
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-files.socket]
    retire_files: >-
      {{ ['/etc/systemd/system/labslurm-files.socket', '/etc/systemd/system/labslurm-files@.service']
         + ([] if node_files_enabled else ['/usr/local/bin/labslurm-fetch', '/usr/local/libexec/labslurm/node-files']) }}
  when: not (node_files_enabled and node_files_address)
