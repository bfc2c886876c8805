---
- name: Bring Prometheus to its state
  ansible.builtin.include_tasks: "{{ 'present' if prometheus_enabled else 'absent' }}.yml"
