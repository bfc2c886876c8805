---
- name: Place or remove the program and Slurm's PAM file
  labslurm_files:
    files: "{{ ([program] if job_homes_enabled else []) + ([pam] if job_homes_pam else []) }}"
    absent: "{{ ([] if job_homes_pam else [pam.path]) + ([] if job_homes_enabled else [program.path]) }}"
  vars:
    program:
      path: /usr/local/libexec/labslurm/make-home
      mode: "0755"
      content: "{{ lookup('ansible.builtin.file', 'make-home', rstrip=false) }}"
    pam: {path: /etc/pam.d/slurm, content: "{{ job_homes_pam }}"}
