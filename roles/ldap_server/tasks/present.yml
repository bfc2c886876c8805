---
- name: Configure the directory server
  labslurm_files:
    folders:
      - {path: /etc/ldap/labslurm, owner: openldap, mode: "0700"}
      - {path: /var/lib/ldap/labslurm, owner: openldap, mode: "0700"}
    files:
      - path: /etc/ldap/labslurm/slapd.conf
        content: "{{ lookup('ansible.builtin.template', 'slapd.conf.j2') }}"
        owner: openldap
        mode: "0400"
      - {path: /etc/ldap/labslurm/server.key, content: "{{ ldap_server_key }}", owner: openldap, mode: "0400"}
      - {path: /etc/ldap/labslurm/server.pem, content: "{{ ldap_server_certificate }}"}
      - {path: /etc/ldap/labslurm/hosts.allow, content: "{{ lookup('ansible.builtin.template', 'hosts.allow.j2') }}"}
      - path: /etc/systemd/system/labslurm-slapd.service
        content: "{{ lookup('ansible.builtin.template', 'labslurm-slapd.service.j2') }}"
  register: ldap_server_placed
  no_log: true

- name: Run the directory server
  ansible.builtin.systemd_service:
    name: labslurm-slapd
    enabled: true
    daemon_reload: "{{ ldap_server_restart or ldap_server_placed is changed }}"
    state: "{{ 'restarted' if ldap_server_restart or ldap_server_placed is changed else 'started' }}"
