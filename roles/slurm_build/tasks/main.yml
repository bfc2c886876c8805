---
- name: Look for the packed build
  ansible.builtin.stat:
    path: "{{ slurm_build_result }}"
    get_checksum: false
  delegate_to: localhost
  become: false
  register: slurm_build_existing

- name: Build Slurm
  ansible.builtin.include_tasks: build.yml
  when: not slurm_build_existing.stat.exists
