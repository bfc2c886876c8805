---
- name: Remove the relay's settings
  when: not mail_relay_enabled
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: [/etc/labslurm-mail, /usr/local/libexec/labslurm/check-relay]

# One file, so that a password never meets the settings of another relay.
- name: Place the relay's settings
  when: mail_relay_enabled
  labslurm_files:
    folders:
      - {path: /etc/labslurm-mail, mode: "0700"}
    files:
      - path: /etc/labslurm-mail/relay.json
        base64: "{{ mail_relay_settings | combine({'password': mail_relay_password_base64 | b64decode}) | to_nice_json | b64encode }}"
        mode: "0600"
      - path: /usr/local/libexec/labslurm/check-relay
        content: "{{ lookup('ansible.builtin.file', 'check-relay', rstrip=false) }}"
        mode: "0755"
  no_log: true
