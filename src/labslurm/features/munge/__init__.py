"""The munge key: a rotation that was interrupted, and a munge that leaks it."""
