"""What a resumed run takes over from its folder. Apart from `beginning`, so that a config's errors need no Polars."""

from pathlib import Path

from rwmh_cli.config.reader import Document
from rwmh_cli.config.study import Study, build_study
from rwmh_cli.store.folder import RunFolder


def study_for_folder(document: Document, path: Path, resume: bool) -> Study:
    """A resume takes the stored seed and default thin where none is given, and the stored order of the parameters."""
    if resume and (stored := RunFolder(path).manifest.get("config")):
        if document.values.get("seed") is None:
            document.values["seed"] = stored["seed"]
        # These are the two defaults. Which of them applies depends on iterations, which a resume may change.
        if document.values.get("thin") is None and stored["thin"] in ("auto", 1) and stored["traces"] != "none":
            document.values["thin"] = stored["thin"]
        target, order = document.values.get("target"), stored["target"].get("parameters", {})
        given = target.get("parameters") if isinstance(target, dict) else None
        if isinstance(given, dict) and set(given) == set(order):
            document.values["target"]["parameters"] = {name: given[name] for name in order}
    return build_study(document)
