---
- name: Make homes on request
  when: shared_homes_folders | length > 0
  block:
    - name: Watch for requests
      labslurm_files:
        files:
          - path: /usr/local/libexec/labslurm/make-homes
            content: "{{ lookup('ansible.builtin.file', file_module_onhost ~ '/make_homes.py') }}\n"
            mode: "0755"
          - {path: /etc/systemd/system/labslurm-homes.service, content: "{{ lookup('ansible.builtin.template', 'service.j2') }}"}
          - {path: /etc/systemd/system/labslurm-homes.path, content: "{{ lookup('ansible.builtin.template', 'path.j2') }}"}
        service:
          name: labslurm-homes.path
          restart: "{{ 'always' if shared_homes_restart else 'on_change' }}"

    - name: Make the folders for requests
      ansible.builtin.command:
        argv: "{{ ['/usr/local/libexec/labslurm/make-homes'] + shared_homes_folders }}"
      changed_when: false

- name: Make no more homes
  ansible.builtin.include_tasks: absent.yml
  when: shared_homes_folders | length == 0

- name: Remove the folders for requests that nobody watches
  ansible.builtin.command:
    argv: [rm, -rf, --one-file-system, --, "{{ item }}/.labslurm-new-homes"]
    removes: "{{ item }}/.labslurm-new-homes"
  loop: "{{ shared_homes_former }}"
