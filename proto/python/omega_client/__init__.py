"""Submits and follows jobs on an Omega cell, through its HTTP API."""

from ._client import Client
from ._connection import Config, OmegaError, Refused, TimedOut, Unreachable
from ._objects import Applied, Job, Stage, State, Task

__all__ = [
    "Applied",
    "Client",
    "Config",
    "Job",
    "OmegaError",
    "Refused",
    "Stage",
    "State",
    "Task",
    "TimedOut",
    "Unreachable",
]
