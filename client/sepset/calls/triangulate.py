def triangulate() -> None:
    raise NotImplementedError
