"""Covariance matrices: estimating them, and finding sparse inverses."""
