---
- name: Set up the monthly report
  labslurm_files:
    folders: [{path: /var/lib/labslurm-report, mode: "0700"}]
    files: >-
      {%- set files = own | list -%}
      {%- for source in sources -%}
      {%- set path = '/usr/local/libexec/labslurm/report/onhost/' ~ source | relpath(file_module_onhost) -%}
      {%- set _ = files.append({'path': path, 'content': lookup('ansible.builtin.file', source, rstrip=false)}) -%}
      {%- endfor -%}
      {{ files }}
    service: {name: labslurm-report.timer, unmask: true}
  vars:
    sources: >-
      {{ query('ansible.builtin.fileglob', file_module_onhost ~ '/__init__.py', file_module_onhost ~ '/alert_text.py',
               file_module_onhost ~ '/job_summary.py', file_module_onhost ~ '/mail.py',
               file_module_onhost ~ '/monitoring_*.py', file_module_onhost ~ '/shard_use.py',
               file_module_onhost ~ '/sssd.py', file_module_onhost ~ '/textfile.py',
               file_module_onhost ~ '/lab/__init__.py', file_module_onhost ~ '/lab/values.py',
               file_module_onhost ~ '/lab/words.py', file_module_onhost ~ '/report/*.py',
               file_module_onhost ~ '/report/*.css') | sort }}
    own:
      - path: /etc/labslurm-report.json
        base64: "{{ monthly_report_settings | to_nice_json | b64encode }}"
        mode: "0600"
      - path: /usr/local/libexec/labslurm/mail-report
        content: "{{ lookup('ansible.builtin.file', 'mail-report', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/labslurm-report.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-report.service', rstrip=false) }}"
      - path: /etc/systemd/system/labslurm-report.timer
        content: "{{ lookup('ansible.builtin.file', 'labslurm-report.timer', rstrip=false) }}"
  when: monthly_report_enabled

- name: Take the monthly report away
  ansible.builtin.include_tasks: remove.yml
  when: not monthly_report_enabled
