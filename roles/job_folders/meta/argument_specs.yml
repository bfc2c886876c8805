---
argument_specs:
  main:
    short_description: Give each job a private folder that is removed when it ends
    options:
      job_folders_path:
        description: The scratch folder. It is made if it is missing, and else left as it is. Empty removes the scripts.
        required: true
