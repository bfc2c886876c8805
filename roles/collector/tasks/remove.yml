---
- name: Look for the collector
  ansible.builtin.stat:
    path: "{{ __collector_unit }}"
  register: collector_found

- name: Stop the collector
  ansible.builtin.systemd_service:
    name: labslurm-collector
    enabled: false
    state: stopped
  when: collector_found.stat.exists

- name: Remove the files of the collector
  labslurm_files:
    absent:
      - "{{ __collector_settings }}"
      - "{{ __collector_unit }}"
      - "{{ __collector_program }}"
