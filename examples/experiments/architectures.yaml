title: Architectures against service decision time
description: >
  Does a slow service scheduler hold up batch jobs? With one queue it must, and with offers it keeps
  resources locked while it thinks. With shared state it pays alone, in conflicts.
preset: paper
seeds: 5
settings:
  nodes: 500
  horizon: 4h
  placement: random
  alternates: 0
grid:
  service_t_job: [100ms, 1s, 10s, 30s, 100s]
  architecture: [shared, mono-single, mono-multi, offers]
