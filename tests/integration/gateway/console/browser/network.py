"""A slow and unreliable network between the browser and the gateway: a relay on a port of its own."""

import re
import socket
import threading
import time
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

LATENCY_S = 0.1

_REQUEST_LINE = re.compile(rb"((?:GET|POST) /\S*) HTTP/1\.1\r\n")
# On a connection that only closes, a browser sends its request again by itself.
_BROKEN_REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n"


class Network(ThreadingTCPServer):
    """A pattern is searched for in a request's method and target, such as `POST /admin/events`."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, gateway_url):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.gateway = urlsplit(gateway_url).hostname, urlsplit(gateway_url).port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.is_cut = False
        self.has_failed = False
        self._requests = []
        self._losses = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def cut(self):
        self.is_cut = True

    def mend(self):
        self.is_cut = False

    def lose_request(self, pattern, after=0):
        """Of the requests that fit, `after` get through, and the next never reaches the gateway."""
        self._losses += [(pattern, None)] * after + [(pattern, "request")]

    def lose_reply(self, pattern, after=0):
        """The gateway does what the request asks, and the browser never hears of it."""
        self._losses += [(pattern, None)] * after + [(pattern, "reply")]

    def count(self, pattern):
        """How many such requests the browser has sent."""
        return sum(bool(re.search(pattern, request)) for request in self._requests)

    def loss_of(self, request):
        self._requests.append(request)
        planned = next((loss for loss in self._losses if re.search(loss[0], request)), None)
        if planned:
            self._losses.remove(planned)
        loss = "request" if self.is_cut else planned and planned[1]
        self.has_failed |= bool(loss)
        return loss


class _Connection(BaseRequestHandler):
    loss = None

    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.gateway) as gateway:
            for end in (gateway, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_replies, args=[gateway], daemon=True).start()
            try:
                self._pass_requests(gateway)
            finally:
                gateway.shutdown(socket.SHUT_RDWR)

    def _pass_requests(self, gateway):
        while data := self.request.recv(1 << 16):
            if line := _REQUEST_LINE.match(data):
                self.loss = self.server.loss_of(line[1].decode())
                time.sleep(LATENCY_S)
            if self.loss == "request":
                self.request.sendall(_BROKEN_REPLY)
                return
            gateway.sendall(data)

    def _pass_replies(self, gateway):
        with suppress(OSError):
            while data := gateway.recv(1 << 16):
                self.request.sendall(_BROKEN_REPLY if self.loss else data)
                if self.loss:
                    break
            self.request.shutdown(socket.SHUT_RDWR)
