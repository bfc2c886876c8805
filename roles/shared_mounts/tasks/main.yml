---
- name: Install the program that mounts shared folders
  labslurm_files:
    files:
      - path: "{{ __shared_mounts_program }}"
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/shared_folders.py', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/{{ __shared_mounts_unit }}
        content: "{{ lookup('ansible.builtin.file', 'shared-folders.service', rstrip=false) }}"

- name: Choose whether it runs at boot
  ansible.builtin.systemd_service:
    name: "{{ __shared_mounts_unit }}"
    daemon_reload: true
    enabled: "{{ shared_mounts_sources | length > 0 }}"
    state: "{{ omit if shared_mounts_sources else 'stopped' }}"

- name: Mount and unmount shared folders
  ansible.builtin.command:
    argv: ["{{ __shared_mounts_program }}", "{{ 'leave' if shared_mounts_leaving else 'apply' }}", "{{ shared_mounts_administrator }}"]
    stdin: "{{ lookup('ansible.builtin.template', 'mounts.json.j2') }}"
  register: __shared_mounts_applied
  changed_when: __shared_mounts_applied.stdout | length > 0

- name: Remove the program
  labslurm_files:
    absent: ["{{ __shared_mounts_program }}", "/etc/systemd/system/{{ __shared_mounts_unit }}"]
  when: shared_mounts_sources | length == 0
