def gamma() -> None:
    raise NotImplementedError
