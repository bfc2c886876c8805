---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove what an earlier run left
      ansible.builtin.command: labslurm sandbox down
      changed_when: true

    - name: Boot the sandbox
      ansible.builtin.command: labslurm sandbox up {{ lookup('ansible.builtin.env', 'SANDBOX_HOSTS') }}
      changed_when: true
