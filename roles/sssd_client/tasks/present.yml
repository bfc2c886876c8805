---
- name: Install sssd, which changes PAM and nsswitch.conf
  ansible.builtin.include_role:
    name: packages
  vars:
    packages_names: [sssd-ldap, sssd-tools, libnss-sss, libpam-sss]

- name: Configure sssd and sshd
  labslurm_files:
    folders:
      - {path: /usr/local/libexec/labslurm}
    files:
      - path: /usr/local/libexec/labslurm/ask-for-home
        content: "{{ lookup('ansible.builtin.file', 'ask-for-home', rstrip=false) }}"
        mode: "0755"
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

# The package does this only as it is first installed, and that may have been undone.
- name: Add sssd to nsswitch.conf
  ansible.builtin.replace:
    path: /etc/nsswitch.conf
    regexp: '^((?:passwd|group):(?![^#\n]*\bsss\b)[^#\n]*?)([ \t]*(?:#.*)?)$'
    replace: '\1 sss\2'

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
