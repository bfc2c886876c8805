---
- name: Serve the site
  ansible.builtin.include_tasks: "{{ 'present.yml' if web_proxy_enabled else 'absent.yml' }}"
