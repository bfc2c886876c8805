---
- name: Run the time service
  labslurm_files:
    files: "{{ for_chrony if time_sync_service == 'chrony' else [] }}"
    service:
      name: "{{ time_sync_service }}"
      unmask: true
      restart: "{{ 'always' if time_sync_restart else 'on_change' }}"
  vars:
    for_chrony:
      - {path: /etc/chrony/conf.d/labslurm.conf, content: "{{ lookup('ansible.builtin.template', 'chrony.conf.j2') }}"}
