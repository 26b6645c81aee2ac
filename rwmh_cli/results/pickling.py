"""Pickles what a study found. A study and its targets hold closures, so they are built again from the config."""

import io
import pickle
import tempfile
from pathlib import Path
from typing import Any

from rwmh_cli.config.reader import Document
from rwmh_cli.config.study import Study, build_study, plain
from rwmh_cli.errors import InputError

Recipe = tuple[dict[str, Any], dict[str, bytes], str | None]  # the config, its files and its question


class _FunctionLeftBehind:
    """A result never calls its Python target, which may well not be picklable."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *_: object) -> None:
        raise InputError(f"A pickled result does not hold {self.__name__}. Give the function itself as the target.")


def pack(study: Study | None, content: object) -> tuple[Recipe | None, bytes]:
    """`content` may refer to the study, its targets and its proposals, at any depth."""
    places = {id(part): place for place, part in enumerate(_parts(study))}

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            return places.get(id(value))

    buffer = io.BytesIO()
    Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(content)
    return _recipe(study) if study else None, buffer.getvalue()


def unpack(recipe: Recipe | None, packed: bytes) -> Any:
    parts = _parts(_rebuilt(recipe) if recipe else None)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return parts[place]

    return Unpickler(io.BytesIO(packed)).load()


def _parts(study: Study | None) -> list[object]:
    return [study, *study.targets, *study.proposals] if study else []


def _recipe(study: Study) -> Recipe:
    config = plain(study.config, keep_data=True)
    if callable(function := config["target"].get("python")):
        config["target"]["python"] = _FunctionLeftBehind(getattr(function, "__name__", "your function"))
    return config, study.inputs, study.question


def _rebuilt(recipe: Recipe) -> Study:
    config, inputs, question = recipe
    if not inputs:
        return build_study(Document(config, question=question, finished=True))
    with tempfile.TemporaryDirectory() as folder:
        for name, content in inputs.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(content)
        return build_study(Document(config, folder=Path(folder), question=question, finished=True))
