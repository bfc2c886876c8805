---
- name: Bring enrolment to its state
  ansible.builtin.include_tasks: "{{ 'present' if slurm_enrol_enabled else 'absent' }}.yml"
