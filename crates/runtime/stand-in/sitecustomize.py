"""Lets warpsight adjust some packages as they are imported. Python imports this when it starts."""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from warpsight_frameworks import AFTER_IMPORT, BEFORE_IMPORT


class Finder:
    """Lets the other finders find a module, and adjusts it when it is loaded."""

    def find_spec(self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None) -> Any:
        if name not in AFTER_IMPORT:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_adjust(module: ModuleType) -> None:
                # One loader may serve many modules.
                if module.__name__ != name:
                    load(module)
                    return
                if name in BEFORE_IMPORT:
                    BEFORE_IMPORT[name]()
                load(module)
                AFTER_IMPORT[name](module)

            spec.loader.exec_module = load_and_adjust
        return spec


def run_hidden_customization() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


sys.meta_path.insert(0, Finder())
run_hidden_customization()
