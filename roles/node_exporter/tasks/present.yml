---
- name: Look at the version of the programs
  ansible.builtin.stat:
    path: "{{ node_exporter_root }}/unpacked"
  register: node_exporter_unpacked

- name: Run the service that writes labslurm's own metrics
  labslurm_files:
    folders:
      - {path: /etc/labslurm-monitoring}
    files:
      - path: /etc/labslurm-monitoring/host.json
        content: "{{ {'address': node_exporter_address, 'is_controller': node_exporter_is_controller} | to_json }}\n"
      - path: /etc/systemd/system/labslurm-host-metrics.service
        content: "{{ lookup('ansible.builtin.template', 'host-metrics.service.j2') }}"
    service:
      name: labslurm-host-metrics
      unmask: true
      restart: "{{ 'always' if 'labslurm-host-metrics' in node_exporter_broken else 'on_change' }}"

- name: Run the node exporter
  labslurm_files:
    files:
      - {path: /etc/labslurm-monitoring/exporter-web.yml, content: "{{ node_exporter_secrets['exporter-web.yml'] }}", mode: "0600"}
      - path: /etc/systemd/system/labslurm-node-exporter.service
        content: "{{ lookup('ansible.builtin.template', 'node-exporter.service.j2') }}"
    service:
      name: labslurm-node-exporter
      unmask: true
      restart: "{{ 'always' if 'labslurm-node-exporter' in node_exporter_broken else 'on_change' }}"
