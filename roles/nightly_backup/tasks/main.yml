---
- name: Set up the nightly backup
  labslurm_files:
    folders: [{path: /var/lib/labslurm-backup}]
    files: >-
      {%- set files = own | list -%}
      {%- for source in query('ansible.builtin.fileglob', file_module_onhost ~ '/backup_*.py') | sort -%}
      {%- set content = lookup('ansible.builtin.file', source, rstrip=false) -%}
      {%- set _ = files.append({'path': '/usr/local/libexec/labslurm/onhost/' ~ source | basename, 'content': content}) -%}
      {%- endfor -%}
      {{ files }}
    service: {name: labslurm-backup.timer, unmask: true}
  vars:
    own:
      - path: /etc/labslurm-backup.json
        base64: "{{ nightly_backup_settings | combine({'token': nightly_backup_token}) | to_nice_json | b64encode }}"
        mode: "0600"
      - path: /usr/local/libexec/labslurm/nightly-backup
        content: "{{ lookup('ansible.builtin.file', 'nightly-backup', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/labslurm-backup.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-backup.service', rstrip=false) }}"
      - path: /etc/systemd/system/labslurm-backup.timer
        content: "{{ lookup('ansible.builtin.file', 'labslurm-backup.timer', rstrip=false) }}"
      - path: /var/lib/labslurm-backup/since
        content: "The nightly backup was set up when this file was written.\n"
  when: nightly_backup_enabled

- name: Take the nightly backup away
  ansible.builtin.include_tasks: remove.yml
  when: not nightly_backup_enabled
