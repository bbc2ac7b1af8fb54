"""Options shared by the commands that encode images."""

from typing import Annotated

import typer

from beatenpath.photos.encoder import DEFAULT_MODEL as DEFAULT_MODEL
from beatenpath.photos.encoder import EncoderKind

EncoderOption = Annotated[
    EncoderKind,
    typer.Option(case_sensitive=False, help="classic needs no download, and is far less accurate."),
]
ModelOption = Annotated[
    str,
    typer.Option(
        envvar="BEATENPATH_PHOTO_MODEL",
        metavar="NAME|DIR",
        help="DINOv2 Hugging Face ID, or a directory with config.json and model.safetensors.",
    ),
]
