"""Reads graph files. `reading.read_graph` is the way in, and `building.build_graph` checks what it found."""
