---
- name: Read the session lines that all services share
  ansible.builtin.slurp:
    src: /etc/pam.d/common-session
  register: ssh_needs_job_shared

- name: Write the PAM lines for SSH
  labslurm_files:
    files:
      - {path: /etc/pam.d/labslurm-account, content: "{{ ssh_needs_job_account_lines }}"}
      - path: /etc/pam.d/labslurm-session
        content: |
          # Written by labslurm: common-session, with pam_systemd for administrators only.
          {{ ssh_needs_job_shared.content | b64decode | regex_replace(logind, ssh_needs_job_logind_condition, multiline=true) }}
  vars:
    logind: '^(?=-?session\s[^#\n]*pam_systemd\.so)'

- name: Use those session lines
  ansible.builtin.replace:
    path: /etc/pam.d/sshd
    regexp: '^(@include[ \t]+)common-session(?=[ \t]*$)'
    replace: '\1labslurm-session'

# First, as a `sufficient` line would let users past it.
- name: Use those account lines
  ansible.builtin.lineinfile:
    path: /etc/pam.d/sshd
    line: "@include labslurm-account"
    insertbefore: '^(-?account\s|@include\s+common-account)'
    firstmatch: true
