"""Between the API's messages and the engine's types."""
