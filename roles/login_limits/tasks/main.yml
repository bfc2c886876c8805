---
- name: Place the limits for logins
  labslurm_files:
    files: "{{ everywhere + (on_controller if login_limits_controller else []) }}"
    absent: "{{ [] if login_limits_controller else [__login_limits_slurmctld, __login_limits_slice] }}"
  vars:
    settings: "{{ login_limits_amounts | combine({'groups': login_limits_groups, 'users': login_limits_users}) }}"
    everywhere:
      - path: "{{ __login_limits_program }}"
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/login_limits.py', rstrip=false) }}"
        mode: "0755"
      - {path: "{{ __login_limits_settings }}", content: "{{ settings | to_nice_json }}\n"}
      - {path: "{{ __login_limits_hook }}", content: "{{ lookup('ansible.builtin.file', 'login.conf', rstrip=false) }}"}
    on_controller:
      - path: "{{ __login_limits_slurmctld }}"
        content: "{{ lookup('ansible.builtin.file', 'slurmctld.conf', rstrip=false) }}"
      - path: "{{ __login_limits_slice }}"
        content: "{{ lookup('ansible.builtin.file', 'system-slice.conf', rstrip=false) }}"
  register: __login_limits_placed
  when: login_limits_enabled

# Always, since a run may have been cut off after the files. raw, since every first install runs this.
- name: Apply the limits to those who are logged in
  ansible.builtin.raw: "{{ __login_limits_program }} apply"
  changed_when: __login_limits_placed is changed
  when: login_limits_enabled

- name: Lift the limits for logins
  when: not login_limits_enabled
  block:
    - name: Limit no new login
      labslurm_files:
        absent:
          - "{{ __login_limits_hook }}"
          - "{{ __login_limits_settings }}"
          - "{{ __login_limits_slurmctld }}"
          - "{{ __login_limits_slice }}"

    - name: Lift the limits of those who are logged in
      ansible.builtin.command:
        argv: ["{{ __login_limits_program }}", lift]
        removes: "{{ __login_limits_program }}"

    - name: Remove the program that limits logins
      ansible.builtin.include_role:
        name: retire
      vars:
        retire_units: []
        retire_files: ["{{ __login_limits_program }}"]
        retire_patterns: [/run/labslurm-login-limits]
        retire_empty_folders:
          - "{{ __login_limits_hook | dirname }}"
          - "{{ __login_limits_slurmctld | dirname }}"
          - "{{ __login_limits_slice | dirname }}"
