---
- name: Turn the collector on
  ansible.builtin.include_tasks: run.yml
  when: collector_enabled

- name: Turn the collector off
  ansible.builtin.include_tasks: remove.yml
  when: not collector_enabled
