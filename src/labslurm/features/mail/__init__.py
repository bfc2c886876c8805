"""The controller's way to the mail relay, and job mail."""
