---
- name: Listen for the controller's backups
  labslurm_files:
    files:
      - path: /etc/labslurm-backup-copies.json
        content: "{{ lookup('ansible.builtin.template', 'settings.json.j2') }}"
        mode: "0600"
      - path: /usr/local/libexec/labslurm/onhost/backup_copies.py
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/backup_copies.py', rstrip=false) }}"
      - path: /usr/local/libexec/labslurm/onhost/backup_names.py
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/backup_names.py', rstrip=false) }}"
      - path: /usr/local/libexec/labslurm/keep-backups
        content: "{{ lookup('ansible.builtin.file', 'keep-backups', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/labslurm-backup-copies.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-backup-copies.service', rstrip=false) }}"
      - path: /etc/systemd/system/labslurm-backup-copies.socket
        content: "{{ lookup('ansible.builtin.template', 'socket.j2') }}"
    service:
      name: labslurm-backup-copies.socket
      unmask: true
      restart: "{{ 'always' if backup_copies_restart else 'on_change' }}"
  when: backup_copies_enabled

- name: Stop listening for them
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-backup-copies.socket, labslurm-backup-copies.service]
    retire_files:
      - /etc/labslurm-backup-copies.json
      - /etc/systemd/system/labslurm-backup-copies.service
      - /etc/systemd/system/labslurm-backup-copies.socket
      - /usr/local/libexec/labslurm/keep-backups
      # systemd's link to the folder.
      - /var/lib/labslurm-backup-copies
    retire_empty_folders: [/var/lib/private/labslurm-backup-copies]
  when: not backup_copies_enabled
