"""One module per job kind, named after its field in `JobSpec`."""
