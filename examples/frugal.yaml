# A job for the example schedulers, scheduler.rs and python/scheduler.py. Either will place it.
job: bargain
scheduler: frugal
parameters: {max_price: 5}
tasks: 4
command: echo "task $OMEGA_TASK_INDEX ran on $OMEGA_NODE"
