---
- name: Bring slurmdbd to its state
  ansible.builtin.include_tasks: "{{ 'present' if slurmdbd_enabled else 'absent' }}.yml"
