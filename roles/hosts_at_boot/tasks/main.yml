---
- name: Keep the cluster's names in /etc/hosts across boots
  labslurm_files:
    files:
      - {path: /usr/local/libexec/labslurm/hosts-block, content: "{{ hosts_at_boot_block }}"}
      - path: /usr/local/libexec/labslurm/restore-hosts
        content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/restore_hosts.py', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/labslurm-hosts.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-hosts.service', rstrip=false) }}"
    service: {name: labslurm-hosts, start: false}
