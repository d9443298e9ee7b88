"""Sample weights for biased data, and low-rank models that take them, on GPUs and CPUs.

    weighed = tare.weigh(survey, census, columns=["age", "region"])
    model = tare.fit("pu", plays, adapt="future")
    model.recommend(42, count=10)

Data is a path, a pandas, Polars or pyarrow table, a dict of columns, or arrays. Tables come back in
the library that the data came in, and ids in their type. Keywords are the program's flags, with
underscores; None stands for the default.
"""

from . import _core
from ._call import Device, devices
from ._errors import (
    Cancelled,
    DeviceError,
    Diverged,
    Error,
    Infeasible,
    InvalidInput,
    IoError,
    OutOfMemory,
    TareWarning,
)
from ._fit import fit, load
from ._logs import Indices, Log
from ._model import Model
from ._prepare import demo_log, graph, read_log, read_table, split
from ._results import (
    Adaptation,
    Evaluation,
    Explanation,
    FitReport,
    MachineParameters,
    Plot,
)
from ._validate import Verdict, validate
from ._weigh import Estimates, Weighed, WeightingModel, estimate, weigh
from ._words import WordScore, WordVectors, embed

__version__: str = _core.version

__all__ = [
    "Adaptation",
    "Cancelled",
    "Device",
    "DeviceError",
    "Diverged",
    "Error",
    "Estimates",
    "Evaluation",
    "Explanation",
    "FitReport",
    "Indices",
    "Infeasible",
    "InvalidInput",
    "IoError",
    "Log",
    "MachineParameters",
    "Model",
    "OutOfMemory",
    "Plot",
    "TareWarning",
    "Verdict",
    "Weighed",
    "WeightingModel",
    "WordScore",
    "WordVectors",
    "demo_log",
    "devices",
    "embed",
    "estimate",
    "fit",
    "graph",
    "load",
    "read_log",
    "read_table",
    "split",
    "validate",
    "weigh",
]
