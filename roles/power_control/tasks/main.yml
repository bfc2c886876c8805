---
- name: Place the power programs
  when: power_control_enabled
  labslurm_files:
    folders:
      - {path: /etc/labslurm-power}
      - {path: /var/lib/labslurm-power, owner: slurm}
    files:
      - {path: /etc/labslurm-power/settings.json, content: "{{ power_control_settings }}", owner: slurm, mode: "0400"}
      - path: /etc/labslurm-power/passwords.json
        base64: "{{ power_control_passwords_base64 }}"
        owner: slurm
        mode: "0400"
      - path: /usr/local/libexec/labslurm/power
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/power.py') }}\n"
        mode: "0755"
      # slurm.conf can name a program, but give it no argument.
      - {path: /usr/local/libexec/labslurm/power-on, content: "#!/bin/sh\nexec \"${0%-*}\" on \"$@\"\n", mode: "0755"}
      - {path: /usr/local/libexec/labslurm/power-off, content: "#!/bin/sh\nexec \"${0%-*}\" off \"$@\"\n", mode: "0755"}
  no_log: true

- name: Remove the power programs and the passwords
  when: not power_control_enabled
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - /etc/labslurm-power
    - /var/lib/labslurm-power
    - /usr/local/libexec/labslurm/power
    - /usr/local/libexec/labslurm/power-on
    - /usr/local/libexec/labslurm/power-off
