---
argument_specs:
  main:
    short_description: Run the administrator's scripts, each once
    options:
      hooks_scripts:
        description: Scripts to run in order, each with id, name, base64, args and seconds. An id runs only once.
        type: list
        elements: dict
      hooks_kept:
        description: The ids of all the host's hooks. That any other has run is forgotten.
        type: list
        elements: str
        required: true
      hooks_environment:
        description: More variables for the scripts, such as http_proxy. Unlike a play's own, they are in no command line.
        type: dict
