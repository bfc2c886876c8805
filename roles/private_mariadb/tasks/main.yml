---
- name: Unpack MariaDB
  ansible.builtin.include_role:
    name: packages
  vars:
    packages_names: "{{ private_mariadb_packages }}"
    packages_root: "{{ private_mariadb_root }}"
