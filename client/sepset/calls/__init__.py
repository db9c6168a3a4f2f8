"""One module per job kind: the method that submits it, and the RESULT class that reads its parts."""
