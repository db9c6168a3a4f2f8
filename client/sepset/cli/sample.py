import click


@click.command()
def sample() -> None:
    raise NotImplementedError
