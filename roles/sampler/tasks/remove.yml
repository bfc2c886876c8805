---
- name: Look for the sampler
  ansible.builtin.stat:
    path: "{{ __sampler_unit }}"
  register: sampler_found

- name: Stop the sampler
  ansible.builtin.systemd_service:
    name: labslurm-sampler
    enabled: false
    state: stopped
  when: sampler_found.stat.exists

- name: Remove the files of the sampler
  labslurm_files:
    absent:
      - "{{ __sampler_settings }}"
      - "{{ __sampler_unit }}"
      - "{{ __sampler_program }}"
      - /run/labslurm-metrics/gpus.prom
