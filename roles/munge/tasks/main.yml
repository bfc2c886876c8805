---
- name: Place the munge key
  labslurm_files:
    folders:
      - {path: /etc/munge, owner: munge, mode: "0700"}
      - {path: /var/lib/munge, owner: munge, mode: "0711"}
      - {path: /var/log/munge, owner: munge, mode: "0700"}
    files:
      - {path: /etc/munge/munge.key, base64: "{{ munge_key_base64 }}", owner: munge, mode: "0400"}
  register: munge_placed
  no_log: true

- name: Run munge
  labslurm_files:
    service:
      name: munge
      restart: "{{ 'always' if munge_restart or munge_placed is changed else 'never' }}"
