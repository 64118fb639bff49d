"""Just enough HTTP/2 and protobuf for etcd's `Txn`.

A general gRPC client in Python would take a large share of a small machine from etcd.
"""

import select
import socket
import struct

from machine import HOST

DATA, HEADERS, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 4, 6, 8
END_STREAM = ACK = 1
END_HEADERS = 4
FRAME_HEADER = struct.Struct(">IBI")
MESSAGE_HEADER = struct.Struct(">BI")
VALUE = b"v" * 256


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = shift = 0
    while data[at] > 127:
        number |= (data[at] & 127) << shift
        shift, at = shift + 7, at + 1
    return number | data[at] << shift, at + 1


def field(tag: int, content: bytes) -> bytes:
    return bytes([tag << 3 | 2]) + varint(len(content)) + content


def put(key: bytes, value: bytes = b"") -> bytes:
    """A `TxnRequest` that always writes."""
    return field(2, field(2, field(1, key) + field(2, value)))


def compare_and_swap(key: bytes, revision: int) -> bytes:
    """A `TxnRequest` that writes if the key was last changed at that revision."""
    target_is_mod_revision, mod_revision = b"\x10\x02", b"\x30" + varint(revision)
    return field(1, target_is_mod_revision + field(3, key) + mod_revision) + put(key, VALUE)


def swapped_at(response: bytes) -> int | None:
    """The revision of a `TxnResponse`, if its comparison held."""
    revision_tag, succeeded = 0x18, b"\x10\x01"
    if not response.startswith(succeeded, 2 + response[1]):
        return None
    at = 2
    while response[at] != revision_tag:
        _, at = read_varint(response, at + 1)
    return read_varint(response, at + 1)[0]


def frame(kind: int, flags: int, stream: int, body: bytes) -> bytes:
    return FRAME_HEADER.pack(len(body) << 8 | kind, flags, stream) + body


def header(name: str, value: str) -> bytes:
    return b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in (name, value))


POST_HTTP = b"\x83\x86"
TXN_HEADERS = (
    POST_HTTP
    + header(":path", "/etcdserverpb.KV/Txn")
    + header(":authority", HOST)
    + header("content-type", "application/grpc")
    + header("te", "trailers")
)


class Connection:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port), timeout=10)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.last_stream = -1
        self.unread = b""
        self.bodies: dict[int, bytes] = {}
        self.unsent = [
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
            frame(SETTINGS, 0, 0, b""),
            frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30)),
        ]
        self.poll(5)
        self.poll(0.05)

    def close(self) -> None:
        self.socket.close()

    def send(self, request: bytes) -> int:
        """Queues a call for the next poll, and answers with its stream."""
        self.last_stream += 2
        message = MESSAGE_HEADER.pack(0, len(request)) + request
        self.unsent.append(frame(HEADERS, END_HEADERS, self.last_stream, TXN_HEADERS))
        self.unsent.append(frame(DATA, END_STREAM, self.last_stream, message))
        return self.last_stream

    def poll(self, timeout_s: float) -> dict[int, bytes]:
        """The responses that have come, by stream. That of a failed call is empty."""
        if self.unsent:
            self.socket.sendall(b"".join(self.unsent))
            self.unsent.clear()
        if not select.select([self.socket], [], [], timeout_s)[0]:
            return {}
        if not (received := self.socket.recv(1 << 18)):
            raise ConnectionError("etcd closed the connection")
        data, at, responses = self.unread + received, 0, {}
        while (start := at + FRAME_HEADER.size) <= len(data):
            length_and_kind, flags, stream = FRAME_HEADER.unpack_from(data, at)
            end, kind = start + (length_and_kind >> 8), length_and_kind & 255
            if end > len(data):
                break
            body, at = data[start:end], end
            if kind == DATA:
                self.bodies[stream] = self.bodies.get(stream, b"") + body
            elif kind == HEADERS and flags & END_STREAM:
                responses[stream] = self.bodies.pop(stream, b"")[MESSAGE_HEADER.size :]
            elif kind in (SETTINGS, PING) and not flags & ACK:
                self.unsent.append(frame(kind, ACK, 0, body if kind == PING else b""))
        self.unread = data[at:]
        return responses
