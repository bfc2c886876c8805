---
- name: Place the health check
  labslurm_files:
    files:
      - path: /usr/local/libexec/labslurm/check-health
        content: "{{ lookup('ansible.builtin.file', 'check-health', rstrip=false) }}"
        mode: "0755"
