"""A host that `move-controller` has relieved."""
