import click


@click.command()
def rank() -> None:
    raise NotImplementedError
