---
- name: Format and mount the scratch disks
  ansible.builtin.command:
    argv: "{{ ['python3', '-I', '-', 'make', scratch_disks_path] + scratch_disks_serials }}"
    stdin: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/scratch_disks.py') }}"
    expand_argument_vars: false
  register: __scratch_disks_made
  changed_when: __scratch_disks_made.stdout | length > 0
