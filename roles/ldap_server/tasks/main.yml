---
- name: Run an OpenLDAP server for the cluster
  ansible.builtin.include_tasks: "{{ 'present.yml' if ldap_server_enabled else 'absent.yml' }}"
