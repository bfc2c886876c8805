---
- name: Place the teams and their program
  labslurm_files:
    files: >-
      {%- set files = [] -%}
      {%- for source in sources -%}
      {%- set path = '/usr/local/libexec/labslurm/teams/onhost/' ~ source | relpath(file_module_onhost) -%}
      {%- set _ = files.append({'path': path, 'content': lookup('ansible.builtin.file', source, rstrip=false)}) -%}
      {%- endfor -%}
      {{ files + texts }}
  vars:
    sources: "{{ query('ansible.builtin.fileglob', file_module_onhost ~ '/__init__.py', file_module_onhost ~ '/teams/*.py') | sort }}"
    texts:
      - {path: /etc/labslurm-teams.json, content: "{{ teams_settings }}"}
      - path: /usr/local/libexec/labslurm/teams/teams
        content: "{{ lookup('ansible.builtin.file', 'teams', rstrip=false) }}"
        mode: "0755"
  register: __teams_placed
  when: teams_enabled

# Users cannot write there, so each of their jobs would compile it again.
- name: Compile the program
  ansible.builtin.raw: sh -c 'umask 022; /usr/bin/python3 -IS -m compileall -q /usr/local/libexec/labslurm/teams'
  changed_when: __teams_placed is changed
  when: teams_enabled

- name: Follow the groups
  labslurm_files:
    files:
      - path: /etc/systemd/system/labslurm-teams.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-teams.service', rstrip=false) }}"
      - path: /etc/systemd/system/labslurm-teams.timer
        content: "{{ lookup('ansible.builtin.file', 'labslurm-teams.timer', rstrip=false) }}"
    service:
      name: labslurm-teams.timer
      restart: "{{ 'always' if teams_restart else 'on_change' }}"
  when: teams_enabled and teams_follow_groups

- name: Remove what this host does not need
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-teams.timer, labslurm-teams.service]
    retire_files: >-
      {{ ['/etc/systemd/system/labslurm-teams.timer', '/etc/systemd/system/labslurm-teams.service']
         + ([] if teams_enabled else ['/etc/labslurm-teams.json']) }}
    retire_patterns: "{{ [] if teams_enabled else ['/usr/local/libexec/labslurm/teams'] }}"
  when: not (teams_enabled and teams_follow_groups)
