"""The munge key: a rotation that was cut off, and a munge that leaks it."""
