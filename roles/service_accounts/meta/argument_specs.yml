---
argument_specs:
  main:
    short_description: Give munge and slurm the same ids on every host
    options:
      service_accounts_list:
        description: The accounts, each with a group of its own name.
        type: list
        elements: dict
        required: true
        options:
          name: {type: str, required: true, description: The name of the account and its group.}
          uid: {type: int, required: true, description: Its user id.}
          gid: {type: int, required: true, description: Its group id.}
          folders: {type: list, elements: path, default: [], description: Where it owns files that a renumbering must follow.}
          services: {type: list, elements: str, default: [], description: The units that a renumbering pauses. By default that of its name.}
      service_accounts_renumber:
        description: Whether an account that exists with other ids may be changed.
        type: bool
        default: false
