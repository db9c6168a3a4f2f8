"""Messages and stubs generated from proto/sepset/v1 by `make proto`."""
