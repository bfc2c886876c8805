---
- name: Look for the directory server
  ansible.builtin.stat:
    path: /etc/systemd/system/labslurm-slapd.service
  register: ldap_server_unit

- name: Stop the directory server
  ansible.builtin.systemd_service:
    name: labslurm-slapd
    enabled: false
    state: stopped
  when: ldap_server_unit.stat.exists
