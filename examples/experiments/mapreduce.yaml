title: MapReduce policies
description: >
  How much sooner do MapReduce jobs finish if they may take idle resources beyond the workers that
  they asked for, and what does that cost the other jobs, as the cell fills up?
preset: mapreduce
seeds: 10
settings:
  nodes: 100
  horizon: 3h
  queueing: live
grid:
  fullness: [0, 0.15, 0.3]
  widen: [none, relative-size, global-cap, max-parallelism]
plots: [mapreduce.mean_flow_s, batch.wait_placed_s]
