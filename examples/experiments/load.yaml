title: Load against the number of batch schedulers
description: >
  One batch scheduler saturates as jobs arrive faster. More of them share the queue, and begin to
  collide with each other.
preset: paper
seeds: 5
settings:
  nodes: 200
  horizon: 2h
  batch_t_job: 8s
  placement: random
  alternates: 0
grid:
  load: [1, 2, 3, 4]
  batch_schedulers: [1, 2, 4, 8]
