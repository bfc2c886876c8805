---
- name: Bring the idle watch to its state
  ansible.builtin.include_tasks: "{{ 'present' if power_idle_enabled else 'absent' }}.yml"
