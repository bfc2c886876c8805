---
- name: Tie SSH logins to jobs
  ansible.builtin.include_tasks: "{{ 'present.yml' if ssh_needs_job_enabled else 'absent.yml' }}"
