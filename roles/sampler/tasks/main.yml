---
- name: Turn the sampler on
  ansible.builtin.include_tasks: run.yml
  when: sampler_enabled

- name: Turn the sampler off
  ansible.builtin.include_tasks: remove.yml
  when: not sampler_enabled
