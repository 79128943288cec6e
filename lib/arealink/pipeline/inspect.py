"""Looking into a finished run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import SecretStr

from arealink.engines.local import LocalEngine
from arealink.errors import InputError
from arealink.files.storage import MARKER, Folder
from arealink.method.arrays import Flags, Ints
from arealink.method.blocking import first_pass, pass_keys
from arealink.method.compare.layout import Layout, lay_out
from arealink.method.tables import to_numpy, whole
from arealink.pipeline.lookup import fetch
from arealink.pipeline.manifest import SUMMARY, check_format
from arealink.pipeline.stage import finished_stage, stage_result
from arealink.spec.first_release import with_first_defaults
from arealink.spec.linkage import Spec

T = TypeVar("T")


@dataclass(frozen=True)
class Finished:
    """A finished run: its results, and the stages under work/ that made them."""

    folder: Folder
    summary: dict[str, Any]

    @staticmethod
    def at(place: str) -> "Finished":
        folder = Folder.at(place)
        if not (folder.has(MARKER) and folder.has(SUMMARY)):
            raise InputError(f"{place} is not a finished run. Give the folder that `arealink link --out` wrote")
        check_format(folder)
        summary = folder.read_json(SUMMARY)
        for source in (summary["configuration"].get(side) or {} for side in ("left", "right")):
            for key, value in source.get("options", {}).items():  # release 0.1.0 saved their values
                source["options"][key] = str(SecretStr(value))
        return Finished(folder, summary)

    @cached_property
    def spec(self) -> Spec:
        spec = Spec.model_validate(self.summary["configuration"])
        return with_first_defaults(spec) if self.summary["format"] == 1 else spec

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.spec)

    def work(self, stage: str) -> Folder:
        folder: Folder = self.folder / "work" / self.summary["stages"][stage]
        if finished_stage(folder) is None:
            raise self._lost()
        return folder

    def stage(self, name: str, kind: type[T]) -> T:
        folder = self.folder / "work" / self.summary["stages"][name]
        if (done := finished_stage(folder)) is None or (result := stage_result(done, kind, folder)) is None:
            raise self._lost()
        return result

    def _lost(self) -> InputError:
        return InputError(f"{self.folder.uri} has lost some of work/, which this needs. Run the linkage again")

    def fetch(self, left_ids: pa.Array, right_ids: pa.Array) -> tuple[pa.Table, Ints, Ints]:
        """As `lookup.fetch`."""
        left_ids, right_ids = (whole(ids).cast(pa.string()) for ids in (left_ids, right_ids))
        return fetch(LocalEngine(), self.work("count") / "homes", left_ids, right_ids, self.spec.dedupe)


def proposed(run: str, pairs: pa.Table) -> Flags:
    """Whether a pass proposes each pair of `id_left` and `id_right`."""
    finished = Finished.at(run)
    records, left, right = finished.fetch(pairs["id_left"], pairs["id_right"])
    keys = np.vstack(
        [pass_keys(finished.layout, to_numpy(records["words"])), np.zeros(len(finished.layout.passes), np.uint64)]
    )
    return first_pass(keys[left], keys[right]) >= 0
