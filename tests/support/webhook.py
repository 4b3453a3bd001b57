"""A webhook on loopback that keeps what it is sent."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t-t0ken"


class Webhook:
    """`url` is its Apprise URL, and `messages` the JSON bodies it accepted. Set `status` to 500 for an outage.

    `requests` has the path, headers and body of all that it was sent, and `headers` go into its answers.
    """

    def __init__(self, tls=None):
        self.messages = []
        self.requests = []
        self.status = 200
        self.headers = {}
        self.answer = b"ok"
        self.on_request = lambda: None
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                hook.requests.append((self.path, self.headers, body))
                hook.on_request()
                if hook.status < 300:
                    hook.messages.append(body)
                self.send_response(hook.status)
                for name, value in hook.headers.items():
                    self.send_header(name, value)
                with contextlib.suppress(ConnectionError):  # the sender may have stopped waiting
                    self.end_headers()
                    self.wfile.write(hook.answer)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/{SECRET}"

    @property
    def events(self):
        return [message["event"] for message in self.messages]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
