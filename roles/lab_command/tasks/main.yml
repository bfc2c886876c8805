---
- name: Place lab
  labslurm_files:
    files: >-
      {%- set files = [] -%}
      {%- for source in sources -%}
      {%- set path = '/usr/local/libexec/labslurm/lab/onhost/' ~ source | relpath(file_module_onhost) -%}
      {%- set _ = files.append({'path': path, 'content': lookup('ansible.builtin.file', source, rstrip=false)}) -%}
      {%- endfor -%}
      {%- for path in lab_command_programs -%}
      {%- set _ = files.append({'path': path, 'mode': '0755', 'content': lookup('ansible.builtin.file', 'lab', rstrip=false)}) -%}
      {%- endfor -%}
      {{ files + texts }}
    absent: "{{ lab_command_absent }}"
  vars:
    sources: >-
      {{ query('ansible.builtin.fileglob', file_module_onhost ~ '/__init__.py', file_module_onhost ~ '/job_summary.py',
               file_module_onhost ~ '/quota_usage.py',
               file_module_onhost ~ '/lab/*.py', file_module_onhost ~ '/lab/cli/*.py') | sort }}
    texts:
      - {path: /etc/labslurm-lab.json, content: "{{ lab_command_site }}"}
      - {path: /etc/motd.d/labslurm-lab, content: "{{ lab_command_greeting }}"}
  register: __lab_command_placed
  when: lab_command_enabled

# Users cannot write there, so each of their commands would compile it again. raw, since every install runs this.
- name: Compile lab
  ansible.builtin.raw: sh -c 'umask 022; /usr/bin/python3 -IS -m compileall -q /usr/local/libexec/labslurm/lab'
  changed_when: __lab_command_placed is changed
  when: lab_command_enabled

- name: Remove lab
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: []
    retire_files: "{{ lab_command_programs + ['/etc/labslurm-lab.json', '/etc/motd.d/labslurm-lab'] }}"
    retire_patterns: [/usr/local/libexec/labslurm/lab]
    retire_empty_folders: [/etc/motd.d]
  when: not lab_command_enabled
