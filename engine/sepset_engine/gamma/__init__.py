"""Γ, the inverse covariance of generalized statistics (Loh and Wainwright, 2013), and tests of a graph.

A set of discrete variables has one statistic for each of its joint states in which no member is in its
reference state 0: that state's indicator. `solve.py` is the way in.
"""
