"""Submits an array, waits for it, and prints its output. First `pip install ./proto/python`."""

import sys

from omega_client import Client

cell = Client()
job = {"job": "squares", "tasks": 4, "command": "echo $((OMEGA_TASK_INDEX * OMEGA_TASK_INDEX))"}
cell.apply(job, new_run=True)
ended = cell.wait("squares")
print(cell.logs("squares"), end="")
for task in cell.tasks("squares", state="failed"):
    print(f"task {task['index']} failed: {task['reason']}", file=sys.stderr)
sys.exit(0 if ended["state"] == "succeeded" else 1)
