---
- name: Look up and log in users with sssd
  ansible.builtin.include_tasks: "{{ 'present.yml' if sssd_client_enabled else 'absent.yml' }}"
