def rank() -> None:
    raise NotImplementedError
