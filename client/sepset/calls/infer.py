def infer() -> None:
    raise NotImplementedError
