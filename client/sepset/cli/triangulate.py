import click


@click.command()
def triangulate() -> None:
    raise NotImplementedError
