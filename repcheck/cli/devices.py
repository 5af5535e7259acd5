"""The `--device` option."""

from typing import Annotated

import typer

DeviceOption = Annotated[
    str | None, typer.Option(help="A torch device. Default: the GPU where there is one.")
]


def chosen_device(name: str | None) -> str:
    import torch

    return name or ("cuda" if torch.cuda.is_available() else "cpu")
