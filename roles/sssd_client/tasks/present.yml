---
- name: Configure sssd and sshd
  labslurm_files:
    files:
      - {path: /etc/sssd/sssd.conf, content: "{{ sssd_client_conf }}", mode: "0600"}
      - {path: /etc/sssd/labslurm-ca.pem, content: "{{ sssd_client_ca }}"}
      - {path: /etc/ssh/sshd_config.d/labslurm.conf, content: "{{ sssd_client_sshd_settings }}"}
      - path: /usr/share/pam-configs/labslurm-mkhomedir
        content: "{{ lookup('ansible.builtin.file', 'mkhomedir', rstrip=false) }}"
  register: sssd_client_placed
  no_log: true

- name: Run sssd
  ansible.builtin.systemd_service:
    name: sssd
    enabled: true
    state: "{{ 'restarted' if sssd_client_restart or sssd_client_placed is changed else 'started' }}"

- name: Install sssd's PAM module
  ansible.builtin.include_role:
    name: packages
  vars:
    packages_names: [libpam-sss]

- name: Add sssd to PAM
  ansible.builtin.shell: |
    set -e
    before=$(cat /etc/pam.d/common-*)
    pam-auth-update --enable sss labslurm-mkhomedir
    [ "$before" = "$(cat /etc/pam.d/common-*)" ] || echo changed
  environment: {DEBIAN_FRONTEND: noninteractive}
  register: sssd_client_pam
  changed_when: "'changed' in sssd_client_pam.stdout_lines"

- name: Reload sshd
  ansible.builtin.shell: /usr/sbin/sshd -t && {{ __sssd_client_reload_sshd }}
  when: sssd_client_restart or sssd_client_placed is changed
  changed_when: true
