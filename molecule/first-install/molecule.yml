---
# The tests make the install themselves, to read what it prints.
scenario:
  test_sequence: [destroy, create, verify, destroy]
