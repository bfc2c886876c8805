---
- name: Write /etc/hosts
  labslurm_files:
    files:
      - {path: /etc/hosts, base64: "{{ hosts_file_base64 }}"}
