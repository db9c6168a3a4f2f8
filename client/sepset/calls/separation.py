def separation() -> None:
    raise NotImplementedError
