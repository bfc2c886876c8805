---
- name: Look for labslurm-mail.service
  ansible.builtin.stat:
    path: /etc/systemd/system/labslurm-mail.service
  register: job_mail_unit

- name: Stop sending job mail
  when: job_mail_unit.stat.exists
  ansible.builtin.systemd_service:
    name: labslurm-mail
    enabled: false
    state: stopped

- name: Remove the programs for job mail
  labslurm_files:
    absent:
      - /etc/systemd/system/labslurm-mail.service
      - /usr/local/libexec/labslurm/queue-mail
      - /usr/local/libexec/labslurm/send-job-mail

- name: Remove the queue of job mail
  ansible.builtin.file:
    path: /var/lib/labslurm-mail
    state: absent
