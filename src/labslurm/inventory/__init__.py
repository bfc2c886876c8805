"""The inventory: reading it as Ansible does, and editing it."""
