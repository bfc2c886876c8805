---
- name: Close the cards to logins
  ansible.builtin.include_tasks: "{{ 'present.yml' if gpus_need_job_enabled else 'absent.yml' }}"
