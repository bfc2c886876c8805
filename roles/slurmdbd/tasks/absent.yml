---
- name: Look for the units
  ansible.builtin.find:
    paths: /etc/systemd/system
    patterns: [slurmdbd.service, slurmdbd-mariadb.service]
  register: slurmdbd_units

- name: Stop slurmdbd, and then MariaDB
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: false
    state: stopped
  loop: "{{ slurmdbd_units.files | map(attribute='path') | map('basename') | sort(reverse=true) }}"

- name: Remove their settings, and keep the data
  labslurm_files:
    absent:
      - /etc/systemd/system/slurmdbd.service
      - /etc/systemd/system/slurmdbd-mariadb.service
      - "{{ slurmdbd_config_dir }}/slurmdbd.conf"
      - "{{ slurmdbd_config_dir }}/slurmdbd-mariadb.cnf"
      - "{{ slurmdbd_config_dir }}/slurmdbd-mariadb.sql"
