---
- name: Run the hub
  ansible.builtin.include_tasks: "{{ 'present.yml' if web_hub_enabled else 'absent.yml' }}"
