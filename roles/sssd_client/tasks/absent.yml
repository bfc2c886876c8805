---
- name: Look at who wrote sssd.conf
  ansible.builtin.command: grep -sc "^# Written by labslurm" /etc/sssd/sssd.conf
  register: sssd_client_marks
  changed_when: false
  failed_when: sssd_client_marks.rc > 2

- name: Remove our sssd set-up, unless another has taken its place
  when: sssd_client_marks.stdout != "0"
  block:
    - name: Stop sssd
      ansible.builtin.systemd_service:
        name: sssd
        state: stopped

    - name: Remove the settings and the bind password
      labslurm_files:
        absent:
          - /etc/sssd/sssd.conf
          - /etc/sssd/labslurm-ca.pem
          - /etc/ssh/sshd_config.d/labslurm.conf
          - /usr/local/libexec/labslurm/ask-for-home
          - /usr/share/pam-configs/labslurm-mkhomedir
      register: sssd_client_removed

    - name: Take sssd out of PAM and sshd, and remove its cache
      ansible.builtin.shell: |
        set -e
        rm -f /var/lib/sss/db/*.ldb /var/lib/sss/mc/*
        # Ubuntu 22.04 has no --disable. --remove also forgets the profile, and the next run would turn it on as new.
        pam-auth-update --remove sss
        grep -qx sss /var/lib/pam/seen || echo sss >>/var/lib/pam/seen
        /usr/sbin/sshd -t
        {{ __sssd_client_reload_sshd }}
      environment: {DEBIAN_FRONTEND: noninteractive}
      changed_when: sssd_client_removed is changed
