---
- name: Place the code that warns of quotas
  ansible.builtin.include_role:
    name: onhost
  when: quota_mail_enabled

- name: Warn of quotas by mail
  labslurm_files:
    files:
      - path: /usr/local/libexec/labslurm/mail-quotas
        content: "{{ lookup('ansible.builtin.file', 'mail-quotas', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/labslurm-quota-mail.service
        content: "{{ lookup('ansible.builtin.template', 'service.j2') }}"
      - path: /etc/systemd/system/labslurm-quota-mail.timer
        content: "{{ lookup('ansible.builtin.file', 'labslurm-quota-mail.timer', rstrip=false) }}"
    service:
      name: labslurm-quota-mail.timer
      unmask: true
      restart: "{{ 'always' if quota_mail_restart else 'on_change' }}"
  when: quota_mail_enabled

- name: Stop warning of quotas
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-quota-mail.timer]
    retire_files:
      - /usr/local/libexec/labslurm/mail-quotas
      - /etc/systemd/system/labslurm-quota-mail.service
      - /etc/systemd/system/labslurm-quota-mail.timer
    retire_patterns: [/var/lib/labslurm-quota-mail]
  when: not quota_mail_enabled
