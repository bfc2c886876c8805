---
- name: Install Apptainer
  ansible.builtin.include_tasks: present.yml
  when: apptainer_prefix | length > 0

- name: Unload Apptainer's AppArmor profile
  ansible.builtin.command:
    cmd: apparmor_parser --remove /etc/apparmor.d/labslurm-apptainer
    removes: /etc/apparmor.d/labslurm-apptainer
  failed_when: false  # It may not be loaded.
  when: apptainer_prefix | length == 0

- name: Remove Apptainer's command
  labslurm_files:
    absent: "{{ [apptainer_command, '/etc/tmpfiles.d/labslurm-apptainer.conf', '/etc/apparmor.d/labslurm-apptainer'] | select | list }}"
  when: apptainer_prefix | length == 0
