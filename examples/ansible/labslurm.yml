---
# For `labslurm render`: site.yml sets up no database.
accounting: {enabled: false}
