"""`occupancy profile show`"""

from typing import Annotated

import typer


def command(
    profile: Annotated[
        str | None, typer.Argument(metavar="[NAME|FILE]", help="A built-in profile, or a file.")
    ] = None,
) -> None:
    """Print a profile as one file, with all that it extends. With no name, list the built-in profiles.

    \b
    occupancy profile show jobcomp
    occupancy profile show mine.toml
    """
    from etl.profile import is_built_in, load_profile
    from etl.profile.files import built_in_names
    from etl.profile.writing import resolved_text

    if profile is None:
        print(*built_in_names(), sep="\n")
    else:
        print(resolved_text(load_profile(profile), is_built_in(profile)), end="")
