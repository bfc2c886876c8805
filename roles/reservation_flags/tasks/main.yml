---
- name: Place the timer that opens and closes reservations
  labslurm_files:
    files:
      - path: "{{ __reservation_flags_program }}"
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/reservation_flags.py', rstrip=false) }}"
        mode: "0755"
      - path: "{{ __reservation_flags_unit }}.service"
        content: "{{ lookup('ansible.builtin.file', 'labslurm-reservations.service', rstrip=false) }}"
      - path: "{{ __reservation_flags_unit }}.timer"
        content: "{{ lookup('ansible.builtin.file', 'labslurm-reservations.timer', rstrip=false) }}"
    service: {name: labslurm-reservations.timer, unmask: true, restart: on_change}
  when: reservation_flags_enabled

# A controller that has moved away leaves them to the new one.
- name: Close the reservations, which would otherwise end their jobs
  ansible.builtin.shell: >-
    if [ -x {{ __reservation_flags_program }} ] && systemctl is-active --quiet slurmctld;
    then PATH=/usr/local/bin:$PATH {{ __reservation_flags_program }} --close; fi
  register: __reservation_flags_closed
  changed_when: __reservation_flags_closed.stdout | length > 0
  when: not reservation_flags_enabled

- name: Remove the timer
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-reservations.timer]
    retire_files:
      - "{{ __reservation_flags_program }}"
      - "{{ __reservation_flags_unit }}.service"
      - "{{ __reservation_flags_unit }}.timer"
  when: not reservation_flags_enabled
