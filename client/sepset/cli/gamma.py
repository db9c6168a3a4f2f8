import click


@click.command()
def gamma() -> None:
    raise NotImplementedError
