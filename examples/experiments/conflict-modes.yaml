title: Conflict and commit modes
description: >
  Calling any placement on a node a conflict, or refusing a whole transaction for one claim, both
  make a slow scheduler redo its work. Alternate nodes rescue most of the claims that lose a race.
preset: paper
seeds: 5
settings:
  nodes: 500
  horizon: 4h
  placement: random
  alternates: 0
grid:
  service_t_job: [1s, 10s, 30s, 60s]
  mode:
    fit, incremental: {conflict: fit, commit: incremental}
    fit, atomic: {conflict: fit, commit: atomic}
    node, incremental: {conflict: node, commit: incremental}
    node, atomic: {conflict: node, commit: atomic}
    fit, incremental, 3 alternates: {conflict: fit, commit: incremental, alternates: 3}
