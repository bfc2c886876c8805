---
- name: See whether the host has nginx, and IPv6
  ansible.builtin.shell:
    cmd: |
      if [ -x /usr/sbin/nginx ] && [ ! -e /etc/labslurm-nginx.installing ]; then echo nginx; fi
      if [ -e /proc/net/if_inet6 ]; then echo ipv6; fi
  register: __web_proxy_host
  changed_when: false

- name: Get nginx
  ansible.builtin.include_tasks: package.yml
  when: "'nginx' not in __web_proxy_host.stdout_lines"

- name: Run the site's nginx
  labslurm_files:
    folders: [{path: /etc/labslurm-nginx}]
    files: "{{ settings + (pair if web_proxy_certificate else []) }}"
    service:
      name: labslurm-nginx
      restart: "{{ 'always' if web_proxy_restart else 'on_change' }}"
  vars:
    settings:
      - path: /etc/labslurm-nginx/nginx.conf
        content: "{{ lookup('ansible.builtin.template', 'nginx.conf.j2') }}"
      - path: /etc/labslurm-nginx/away.html
        content: "{{ lookup('ansible.builtin.file', 'away.html', rstrip=false) }}"
      - path: /etc/systemd/system/labslurm-nginx.service
        content: "{{ lookup('ansible.builtin.file', 'labslurm-nginx.service', rstrip=false) }}"
    # The certificate is last: a host that has it is taken to have its key.
    pair:
      - {path: /etc/labslurm-nginx/site.key, content: "{{ web_proxy_key }}", mode: "0600"}
      - {path: /etc/labslurm-nginx/site.pem, content: "{{ web_proxy_certificate }}"}
