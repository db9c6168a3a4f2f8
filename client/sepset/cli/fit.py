import click


@click.command()
def fit() -> None:
    raise NotImplementedError
