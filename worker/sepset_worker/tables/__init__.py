"""Reads tables. Each format gives untyped cells; one module types them, alike for all."""
