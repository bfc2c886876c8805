---
- name: Turn job mail off
  ansible.builtin.include_tasks: absent.yml
  when: not job_mail_enabled

- name: Run job mail
  when: job_mail_enabled
  labslurm_files:
    folders:
      - {path: /var/lib/labslurm-mail}
      - {path: /var/lib/labslurm-mail/queue, owner: slurm, mode: "0700"}
    files:
      - path: /usr/local/libexec/labslurm/queue-mail
        content: "{{ lookup('ansible.builtin.file', 'queue-mail', rstrip=false) }}"
        mode: "0755"
      - path: /usr/local/libexec/labslurm/send-job-mail
        content: "{{ lookup('ansible.builtin.file', 'send-job-mail', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/labslurm-mail.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-mail.service', rstrip=false) }}"
    service:
      name: labslurm-mail
      restart: "{{ 'always' if job_mail_restart else 'on_change' }}"
