"""Model files: one module per format, and `reading` and `writing` to choose among them."""
