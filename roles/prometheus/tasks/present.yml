---
- name: Look at the version of the programs
  ansible.builtin.stat:
    path: "{{ prometheus_root }}/unpacked"
  register: prometheus_unpacked

- name: Place the list of hosts, which Prometheus follows by itself
  labslurm_files:
    files:
      - {path: /etc/labslurm-monitoring/targets.json, content: "{{ prometheus_targets }}"}
      - {path: /etc/labslurm-monitoring/reader-password, content: "{{ prometheus_secrets['reader-password'] }}", mode: "0600"}

- name: Run the service that sends alerts
  labslurm_files:
    files:
      - {path: /etc/labslurm-monitoring/controller.json, content: "{{ prometheus_secrets['controller.json'] }}", mode: "0600"}
      - path: /etc/systemd/system/labslurm-notifier.service
        content: "{{ lookup('ansible.builtin.template', 'notifier.service.j2') }}"
    service:
      name: labslurm-notifier
      unmask: true
      restart: "{{ 'always' if 'labslurm-notifier' in prometheus_broken else 'on_change' }}"

- name: Run Alertmanager
  labslurm_files:
    files:
      - {path: /etc/labslurm-monitoring/alertmanager.yml, content: "{{ prometheus_secrets['alertmanager.yml'] }}", mode: "0600"}
      - {path: /etc/labslurm-monitoring/alertmanager-web.yml, content: "{{ prometheus_secrets['alertmanager-web.yml'] }}", mode: "0600"}
      - path: /etc/systemd/system/labslurm-alertmanager.service
        content: "{{ lookup('ansible.builtin.template', 'alertmanager.service.j2') }}"
    service:
      name: labslurm-alertmanager
      unmask: true
      restart: "{{ 'always' if 'labslurm-alertmanager' in prometheus_broken else 'on_change' }}"

- name: Run Prometheus
  labslurm_files:
    files:
      - {path: /etc/labslurm-monitoring/prometheus.yml, content: "{{ prometheus_secrets['prometheus.yml'] }}", mode: "0600"}
      - {path: /etc/labslurm-monitoring/prometheus-web.yml, content: "{{ prometheus_secrets['prometheus-web.yml'] }}", mode: "0600"}
      - {path: /etc/labslurm-monitoring/rules.yml, content: "{{ prometheus_rules }}"}
      - path: /etc/systemd/system/labslurm-prometheus.service
        content: "{{ lookup('ansible.builtin.template', 'prometheus.service.j2') }}"
    service:
      name: labslurm-prometheus
      unmask: true
      restart: "{{ 'always' if 'labslurm-prometheus' in prometheus_broken else 'on_change' }}"
