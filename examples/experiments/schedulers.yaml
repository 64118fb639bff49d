title: Conflicts against the number of schedulers
description: >
  More batch schedulers shorten the queue, but more of their decisions overlap. Schedulers that all
  prefer the same nodes collide most, and pack best.
preset: paper
seeds: 5
settings:
  nodes: 200
  horizon: 2h
  batch_t_job: 20s
grid:
  batch_schedulers: [1, 2, 4, 8, 16]
  policy:
    first fit: {placement: first-fit, alternates: 0}
    random: {placement: random, alternates: 0}
    random, 3 alternates: {placement: random, alternates: 3}
    built-in: {placement: built-in}
