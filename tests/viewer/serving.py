"""A viewer in a thread of the test, and ways to talk to it."""

import http.client
import threading
from contextlib import closing

import orjson
import uvloop

from tapd_viewer import access, presence, server, shared


class Viewer:
    def __init__(self, root, port=0, idle=None):
        post = shared.claim(root, port)
        self.root, self.port, self.token = root, post.port, access.token(root)
        self.thread = threading.Thread(target=lambda: uvloop.run(server.run(post, idle=idle)))
        self.thread.start()

    def url(self, place=""):
        path, _, options = place.partition("?")
        return f"http://127.0.0.1:{self.port}/#/{path}?{options}&token={self.token}"

    def ask(self, question, **how):
        status, _, body = fetch(self.port, f"/api/{question}", self.token, **how)
        assert status == 200, body
        return orjson.loads(body)

    def close(self):
        (presence.folder(self.root) / str(self.port)).unlink(missing_ok=True)
        self.thread.join()


def fetch(port, path, token=None, body=None, **headers):
    headers |= {} if token is None else {"Authorization": f"Bearer {token}"}
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()
