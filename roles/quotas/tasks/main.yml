---
- name: Turn the quotas on or off
  ansible.builtin.include_tasks: "{{ 'present' if quotas_enabled else 'absent' }}.yml"
