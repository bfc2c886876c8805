---
- name: Run the hub's service
  labslurm_files:
    files: >-
      {%- set package = file_module_onhost | dirname -%}
      {%- set files = [{'path': __web_hub_code ~ '/labslurm/__init__.py', 'content': ''}] -%}
      {%- for pattern in __web_hub_sources -%}
      {%- for source in query('ansible.builtin.fileglob', package ~ '/' ~ pattern) | sort -%}
      {%- set content = lookup('ansible.builtin.file', source, rstrip=false) -%}
      {%- set _ = files.append({'path': __web_hub_code ~ '/labslurm/' ~ source | relpath(package), 'content': content}) -%}
      {%- endfor -%}
      {%- endfor -%}
      {{ files + own }}
    service:
      name: labslurm-hub
      restart: "{{ 'always' if web_hub_restart else 'on_change' }}"
  vars:
    own:
      - path: "{{ __web_hub_settings }}"
        content: "{{ web_hub_settings | combine({'prometheus_password': web_hub_prometheus_password}) | to_nice_json }}\n"
        mode: "0600"
      - path: "{{ __web_hub_unit }}"
        content: "{{ lookup('ansible.builtin.file', 'labslurm-hub.service', rstrip=false) }}"
