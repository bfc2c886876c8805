---
argument_specs:
  main:
    short_description: Export folders over NFS to a cluster's hosts
    options:
      shared_exports_folders:
        description: The folders. One that is missing is made, and one that exists is left as it is.
        type: list
        elements: str
        required: true
      shared_exports_text:
        description: Their lines for exports(5). Without any, the exports are withdrawn and the server is left running.
        required: true
