"""Puts the questions of `infer` and `sample` to each kind of distribution. `kinds.py` lists the kinds."""
