---
- name: Place the package onhost
  labslurm_files:
    files: >-
      {%- set files = [] -%}
      {%- for source in query('ansible.builtin.fileglob', file_module_onhost ~ '/*.py') | sort -%}
      {%- set content = lookup('ansible.builtin.file', source, rstrip=false) -%}
      {%- set _ = files.append({'path': '/usr/local/libexec/labslurm/onhost/' ~ source | basename, 'content': content}) -%}
      {%- endfor -%}
      {{ files }}
