---
- name: Make the folders that are missing
  ansible.builtin.command:
    argv: [install, --directory, --mode=0755, --, "{{ item }}"]
    creates: "{{ item }}"
  loop: "{{ shared_exports_folders }}"

- name: List the exports
  labslurm_files:
    files: "{{ [{'path': __shared_exports_file, 'content': shared_exports_text}] if shared_exports_text else [] }}"
    absent: "{{ [] if shared_exports_text else [__shared_exports_file] }}"
  vars:
    __shared_exports_file: /etc/exports.d/labslurm.exports
  register: __shared_exports_list

- name: Run the NFS server
  ansible.builtin.systemd_service:
    name: nfs-server
    enabled: true
    state: started
  when: shared_exports_text | length > 0

# Always, since a run may have been cut off after it wrote the list. Unlike a restart, this disturbs no client.
- name: Load the exports
  ansible.builtin.command: exportfs -ra
  register: __shared_exports_loaded
  changed_when: __shared_exports_list is changed
  # A fault in somebody else's export is not ours to fail on.
  failed_when: __shared_exports_loaded.rc != 0 and shared_exports_folders | select('in', __shared_exports_loaded.stderr) is any
