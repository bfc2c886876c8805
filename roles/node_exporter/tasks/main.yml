---
- name: Bring the node exporter to its state
  ansible.builtin.include_tasks: "{{ 'present' if node_exporter_enabled else 'absent' }}.yml"
