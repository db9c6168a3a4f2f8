import click


@click.command()
def separation() -> None:
    raise NotImplementedError
