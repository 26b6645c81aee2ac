"""Pickles what a study found. Targets hold closures, so they travel as what they are built from."""

import io
import pickle
from typing import Any

from rwmh_cli.execution.plan import Plan
from rwmh_cli.targets.target import Target


def pack(content: object, plan: Plan) -> bytes:
    definitions = {target: variant.definition for variant in plan.variants for target in variant.targets}

    class Pickler(pickle.Pickler):
        def reducer_override(self, value: object) -> Any:
            if isinstance(value, Target):
                return definitions[value].rebuild, (value.dim, value.column_names)
            return NotImplemented

    buffer = io.BytesIO()
    Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(content)
    return buffer.getvalue()


def unpack(kind: type, packed: bytes) -> Any:
    outcome: Any = object.__new__(kind)
    vars(outcome).update(pickle.loads(packed))
    return outcome
