"""`shardc explain`, as frames."""

import html
import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from shardc.command import CLUSTER_FLAGS, PathLike, flags_of, path_of, run_command


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """Where each parameter lies, and what a step costs. Sizes are in bytes."""

    parameters: pd.DataFrame
    processes: pd.DataFrame
    modes: pd.DataFrame
    recommended: str
    placements: pd.DataFrame  # In mode auto: each table's choice, and why.

    def _tables(self) -> list[pd.DataFrame]:
        chosen = [] if self.placements.empty else [self.placements]
        return [self.parameters, *chosen, self.processes, self.modes]

    def __repr__(self) -> str:
        tables = [table.to_string(index=False, na_rep="") for table in self._tables()]
        return "\n\n".join([*tables, f"recommended: {self.recommended}"])

    def _repr_html_(self) -> str:
        tables = [table.to_html(index=False, na_rep="") for table in self._tables()]
        return "".join([*tables, f"<p>recommended: {html.escape(self.recommended)}</p>"])


def explain(job: PathLike, **cluster: Any) -> Explanation:
    """Shows the placement and the costs of a job file, a plan or a folder from `save_job`."""
    path = path_of(job, "job")
    flags = flags_of(cluster, (*CLUSTER_FLAGS, "distinct_ids"))
    found = json.loads(
        run_command("explain", path / "job.toml" if path.is_dir() else path, "--json", *flags)
    )
    parameters, processes, modes, placements = (
        pd.DataFrame(found.get(name, [])).convert_dtypes()
        for name in ("parameters", "processes", "modes", "placements")
    )
    return Explanation(parameters, processes, modes, found.get("recommended", ""), placements)
