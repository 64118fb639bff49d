# A web service with a check, a stable port, a config and a secret. It needs python3.
#
#   omega up --nodes 3                          # in a terminal of its own
#   omega apply -f examples/service.yaml --wait
#   curl localhost:8080
#
# Then change the page, apply the file again, and watch `omega endpoints site --watch`.

config: page
data:
  index.html: |
    <h1>Hello from Omega</h1>

---
secret: site
data:
  api-key: not-a-real-key           # to keep it out of this file, write {file: api-key.txt}

---
job: site
type: service
tasks: 3
resources: {cpu: 50m, memory: 32Mi}
files:
  www: {config: page}               # a folder in the task's own, with a file for each key
env:
  API_KEY: {secret: site, key: api-key}
init:
  check-key: test -n "$API_KEY"     # must succeed before the command starts
command: exec python3 -m http.server --bind 127.0.0.1 --directory www "$OMEGA_PORT_HTTP"
                                    # on several machines, leave out --bind
ports: [http]                       # the cell picks a free port for each task
health: {http: /, port: http}       # a task gets callers only while this passes
expose: {http: 8080}                # on every node, balanced over the healthy tasks
rollout: {max_unavailable: 0, progress_deadline: 1m}
