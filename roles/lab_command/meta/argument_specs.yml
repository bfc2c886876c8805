---
argument_specs:
  main:
    short_description: Place the users' command, lab
    options:
      lab_command_enabled: {type: bool, default: true, description: False removes it.}
      lab_command_programs:
        description: The paths under which it is run. None of them may be another program's.
        type: list
        elements: str
        required: true
      lab_command_site:
        description: The text of /etc/labslurm-lab.json, which onhost/lab/site.py describes.
        default: "{}"
      lab_command_greeting: {description: What an interactive login is shown., default: ""}
      lab_command_absent: {description: Paths under which it is no longer run., type: list, elements: str, default: []}
