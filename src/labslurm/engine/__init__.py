"""What phases and features work with: the context, running tasks, the record's store and the login guard."""
