---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Boot the sandbox
      ansible.builtin.command: labslurm sandbox up {{ lookup('ansible.builtin.env', 'SANDBOX_HOSTS') }}
      changed_when: true
