"""The named methods of structure estimation."""
