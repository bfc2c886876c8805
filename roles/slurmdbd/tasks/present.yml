---
- name: Set up the accounting database
  labslurm_files:
    folders:
      - {path: "{{ slurmdbd_data_dir }}", owner: slurm, mode: "0700"}
    files:
      - path: /etc/systemd/system/slurmdbd-mariadb.service
        content: "{{ lookup('ansible.builtin.template', 'slurmdbd-mariadb.service.j2') }}"
      - path: "{{ slurmdbd_config_dir }}/slurmdbd-mariadb.cnf"
        content: "{{ lookup('ansible.builtin.template', 'mariadb.cnf.j2') }}"
      - path: /etc/systemd/system/slurmdbd.service
        content: "{{ lookup('ansible.builtin.template', 'slurmdbd.service.j2') }}"
      - path: "{{ slurmdbd_config_dir }}/slurmdbd-mariadb.sql"
        base64: "{{ lookup('ansible.builtin.template', 'account.sql.j2') | b64encode }}"
        owner: slurm
        mode: "0600"
      - path: "{{ slurmdbd_config_dir }}/slurmdbd.conf"
        base64: "{{ lookup('ansible.builtin.template', 'slurmdbd.conf.j2') | b64encode }}"
        owner: slurm
        mode: "0600"
  register: slurmdbd_placed
  no_log: true

# Made aside and then renamed, so that a run which is cut off leaves no half of a database.
- name: Create the accounting database
  ansible.builtin.shell:
    cmd: |
      set -e
      rm -rf new
      root={{ slurmdbd_mariadb_root | quote }}
      runuser -u slurm -- env ${root:+"LD_LIBRARY_PATH=$root/lib"} "$root/usr/bin/mariadb-install-db" --no-defaults \
        ${root:+"--basedir=$root/usr"} --datadir="$PWD/new" --force --skip-test-db \
        --skip-name-resolve --auth-root-authentication-method=socket --auth-root-socket-user=root \
        --innodb-log-file-size=64M >&2
      mv new data
    chdir: "{{ slurmdbd_data_dir }}"
    creates: "{{ slurmdbd_data_dir }}/data"

- name: Run MariaDB and slurmdbd
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    daemon_reload: true
    enabled: true
    state: "{{ 'restarted' if slurmdbd_restart or slurmdbd_placed is changed else 'started' }}"
  loop: [slurmdbd-mariadb, slurmdbd]
