---
- name: Turn log forwarding on
  ansible.builtin.import_tasks: run.yml
  when: log_forwarding_side != 'none'

- name: Turn log forwarding off
  ansible.builtin.include_tasks: remove.yml
  when: log_forwarding_side == 'none'
