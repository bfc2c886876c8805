---
- name: Put sshd's PAM file back
  ansible.builtin.replace:
    path: /etc/pam.d/sshd
    regexp: "{{ item.ours }}"
    replace: "{{ item.theirs }}"
  loop:
    - {ours: '^@include labslurm-account\n', theirs: ""}
    - {ours: '^(@include[ \t]+)labslurm-session', theirs: '\1common-session'}

- name: Remove our PAM lines
  labslurm_files:
    absent: [/etc/pam.d/labslurm-account, /etc/pam.d/labslurm-session]
