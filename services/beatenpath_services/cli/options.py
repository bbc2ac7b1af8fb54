"""Options and arguments shared by several commands."""

from pathlib import Path
from typing import Annotated

import typer

from beatenpath.store.identifiers import DEFAULT_STORE as DEFAULT_STORE

StoreOption = Annotated[
    str,
    typer.Option(
        "--store",
        envvar="BEATENPATH_STORE",
        metavar="DIR|URL",
        help="Model store: a directory, or a URL such as s3://bucket/path.",
    ),
]
RedisOption = Annotated[
    str | None,
    typer.Option(
        "--redis",
        envvar="BEATENPATH_REDIS",
        metavar="URL",
        help="Redis URL: redis://[user:password@]host:port/db, or rediss:// for TLS.",
    ),
]
CityOption = Annotated[str, typer.Option(metavar="ID", help="City ID.")]
LanguageOption = Annotated[str, typer.Option(metavar="TAG", help="Language of names, e.g. de.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
JsonResponseOption = Annotated[bool, typer.Option("--json", help="Print the API response as JSON.")]
FilesArgument = Annotated[
    list[Path], typer.Argument(exists=True, help="Input files: photos, visits or GPS tracks.")
]
PlacesOption = Annotated[
    list[Path] | None, typer.Option(exists=True, dir_okay=False, help="Places file. Repeatable.")
]
OsmOption = Annotated[
    Path | None,
    typer.Option(
        "--osm", exists=True, dir_okay=False, help="OpenStreetMap extract (.osm.pbf or .osm)."
    ),
]
PublishedOption = Annotated[
    bool,
    typer.Option(
        "--published",
        help="The data is already public: keep homes, and counts of fewer than 3 people.",
    ),
]
WebPortOption = Annotated[
    int | None,
    typer.Option(
        min=0, max=65535, help="HTTP port (map, JSON, gRPC-Web). Default: 8080, or a free port."
    ),
]
