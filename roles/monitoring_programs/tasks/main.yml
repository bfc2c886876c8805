---
- name: Unpack the programs of monitoring
  ansible.builtin.include_role:
    name: packages
  vars:
    packages_names: "{{ monitoring_programs_packages }}"
    packages_root: "{{ monitoring_programs_root }}"
  when: monitoring_programs_enabled

- name: Remove the programs of monitoring
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_patterns: [/opt/labslurm-monitoring, /opt/.labslurm-monitoring.*]
  when: not monitoring_programs_enabled
