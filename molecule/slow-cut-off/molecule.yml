---
# The tests boot sandboxes of their own.
scenario:
  test_sequence: [verify]
verifier:
  options:
    exitfirst: false
