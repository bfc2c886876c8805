---
- name: Configure chrony
  labslurm_files:
    files:
      - {path: /etc/chrony/conf.d/labslurm.conf, content: "{{ lookup('ansible.builtin.template', 'chrony.conf.j2') }}"}
  register: time_sync_placed
  when: time_sync_service == "chrony"

- name: Run the time service
  ansible.builtin.systemd_service:
    name: "{{ time_sync_service }}"
    masked: false
    enabled: true
    state: "{{ 'restarted' if time_sync_restart or time_sync_placed is changed else 'started' }}"
