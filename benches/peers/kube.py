"""How fast kube-scheduler binds waiting pods to nodes that have no kubelets."""

import contextlib
import http.client
import json
import secrets
import ssl
import struct
import subprocess
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine import HOST, Processes, free_ports, processes, wait_for

PODS = "/api/v1/namespaces/default/pods"
PROTOBUF = "application/vnd.kubernetes.protobuf"
# Far above the default of 50, so that the scheduler's own throttle is not what is measured.
SCHEDULER_QPS = 5000
CREATORS = 16
PATIENCE_S = 600


class Api:
    """The API server, through one connection for each thread."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.url = f"https://{HOST}:{port}"
        self.token = secrets.token_hex(16)
        self.threads = threading.local()
        # The server makes its own certificate, and nothing else can reach this namespace.
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname = False
        self.tls.verify_mode = ssl.CERT_NONE

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(HOST, self.port, context=self.tls, timeout=PATIENCE_S)

    def open(
        self, connection: http.client.HTTPConnection, path: str, accept: str, body: object = None
    ) -> http.client.HTTPResponse:
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": accept,
        }
        content = json.dumps(body).encode() if body else None
        connection.request("POST" if body else "GET", path, content, headers)
        response = connection.getresponse()
        if response.status >= 300:
            raise OSError(f"{path}: {response.status} {response.read(200)!r}")
        return response

    def call(self, path: str, accept: str = "*/*", body: object = None) -> bytes:
        """A connection is used again only after a call that went well."""
        connection = vars(self.threads).pop("connection", None) or self.connect()
        content = self.open(connection, path, accept, body).read()
        self.threads.connection = connection
        return content

    def create(self, path: str, objects: Iterable[object]) -> None:
        with ThreadPoolExecutor(CREATORS) as creators:
            list(creators.map(lambda body: self.call(path, PROTOBUF, body), objects))

    def all_are_bound(self) -> bool:
        names_only = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        unbound = f"{PODS}?resourceVersion=0&fieldSelector=spec.nodeName%3D"
        return not json.loads(self.call(unbound, names_only))["items"]


def node(number: int) -> object:
    name, room = f"node-{number}", {"cpu": "32", "memory": "128Gi", "pods": "110"}
    ready = {"type": "Ready", "status": "True"}
    return {
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": room, "allocatable": room, "conditions": [ready]},
    }


def pod(number: int) -> object:
    requests = {"cpu": "100m", "memory": "500Mi"}
    container = {"name": "task", "image": "none", "resources": {"requests": requests}}
    return {"metadata": {"name": f"pod-{number}"}, "spec": {"containers": [container]}}


def start_api(children: Processes) -> Api:
    client_port, peer_port, api_port = free_ports(3)
    folder, api = children.folder, Api(api_port)
    client_url, peer_url = f"http://{HOST}:{client_port}", f"http://{HOST}:{peer_port}"
    etcd_flags: dict[str, object] = {
        "data-dir": folder / "etcd",
        "listen-client-urls": client_url,
        "advertise-client-urls": client_url,
        "listen-peer-urls": peer_url,
        "initial-advertise-peer-urls": peer_url,
        "initial-cluster": f"default={peer_url}",
    }
    children.start("etcd", "etcd", etcd_flags)

    key, tokens = folder / "accounts.key", folder / "tokens"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    tokens.write_text(f"{api.token},bench,bench,system:masters\n")
    api_flags: dict[str, object] = {
        "etcd-servers": client_url,
        "bind-address": HOST,
        "advertise-address": HOST,
        "external-hostname": HOST,
        "secure-port": api.port,
        "cert-dir": folder / "certificates",
        "endpoint-reconciler-type": "none",
        # Only a label: nothing dials it.
        "service-cluster-ip-range": "10.0.0.0/24",
        "token-auth-file": tokens,
        "authorization-mode": "RBAC",
        "anonymous-auth": "false",
        "service-account-issuer": api.url,
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
    }
    children.start("apiserver", "kube-apiserver", api_flags)
    wait_for("the API server", lambda: api.call("/readyz"), 90, 0.25)
    wait_for("the default namespace", lambda: api.call("/api/v1/namespaces/default"), 90, 0.25)
    return api


def start_scheduler(children: Processes, api: Api) -> None:
    access, settings = children.folder / "kubeconfig", children.folder / "scheduler.json"
    cluster = {"server": api.url, "insecure-skip-tls-verify": True}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "bench",
        "clusters": [{"name": "bench", "cluster": cluster}],
        "users": [{"name": "bench", "user": {"token": api.token}}],
        "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
    }
    throttle = {"qps": SCHEDULER_QPS, "burst": SCHEDULER_QPS}
    configuration = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(access), **throttle},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": "default-scheduler"}],
    }
    access.write_text(json.dumps(kubeconfig))
    settings.write_text(json.dumps(configuration))
    flags = {"config": settings, "bind-address": HOST, "secure-port": 0}
    children.start("scheduler", "kube-scheduler", flags)


def next_binding(watch: http.client.HTTPResponse) -> bool:
    """Waits for a pod to be bound. False, if the watch ends first."""
    while len(length := watch.read(4)) == 4:
        if watch.read(struct.unpack(">I", length)[0]).startswith(b"\x0a\x05ADDED"):
            return True
    return False


def place(programs: Path, nodes: int, pods: int) -> dict[str, float]:
    """The clock runs from the first binding, so the scheduler's start is not counted."""
    with processes(programs) as children:
        api = start_api(children)
        api.create("/api/v1/nodes", map(node, range(nodes)))
        api.create(PODS, map(pod, range(pods)))
        bound = "resourceVersion=0&fieldSelector=spec.nodeName!%3D"
        path = f"{PODS}?watch=1&{bound}&timeoutSeconds={PATIENCE_S}"
        with contextlib.closing(api.connect()) as connection:
            watch = api.open(connection, path, f"{PROTOBUF};stream=watch")
            start_scheduler(children, api)
            if not next_binding(watch):
                raise RuntimeError("kube-scheduler bound no pod")
            began = time.monotonic()
            # The server ends a watch that falls behind.
            if not all(next_binding(watch) for _ in range(pods - 1)):
                wait_for("the last binding", api.all_are_bound, PATIENCE_S, 0.5)
            return {"placements_per_s": (pods - 1) / (time.monotonic() - began)}
