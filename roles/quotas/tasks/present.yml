---
- name: Place the code that keeps the quotas
  ansible.builtin.include_role:
    name: onhost

- name: Keep the quotas
  labslurm_files:
    files:
      - path: /usr/local/libexec/labslurm/keep-quotas
        content: "{{ lookup('ansible.builtin.file', 'keep-quotas', rstrip=false) }}"
        mode: "0755"
      - path: /etc/labslurm-quotas.json
        content: "{{ {'folders': quotas_folders, 'services': quotas_services} | to_nice_json }}\n"
      - path: /etc/systemd/system/labslurm-quotas.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-quotas.service', rstrip=false) }}"
    service:
      name: labslurm-quotas
      unmask: true
      restart: "{{ 'always' if quotas_restart else 'on_change' }}"
