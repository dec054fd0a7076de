"""`occupancy engine status`"""

import typer

from etl.errors import ExitCode


def command() -> None:
    """Say whether the local OpenSearch runs, and where. The exit code is 0 if it answers, and else 1."""
    from etl.sandbox.kept import KeptEngine

    engine = KeptEngine()
    if not (processes := engine.processes()):
        data = f"Its data is in {engine.home}." if engine.port else "It has never been started."
        print(f"The engine is not running. {data} `occupancy engine start` starts it.")
        raise typer.Exit(ExitCode.FAILED)
    if not engine.is_ready():
        print(f"The engine does not answer yet at {engine.url}. Its log is {engine.folder}/engine.log.")
        raise typer.Exit(ExitCode.FAILED)
    print(
        f"The engine is running at {engine.url} (process {processes[0].pid}). Its data is in {engine.home}."
    )
