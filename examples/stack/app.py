"""Greets each visitor by number, and keeps the count in Redis."""

import os
import signal
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(redis, *words):
    """Sends Redis a command whose answer is one line."""
    redis.write(b"*%d\r\n" % len(words))
    for word in map(str.encode, words):
        redis.write(b"$%d\r\n%s\r\n" % (len(word), word))
    redis.flush()
    answer = redis.readline().decode().strip()
    if not answer.startswith(("+", ":")):
        raise ConnectionError(answer or "no answer")
    return answer[1:]


def count_visit():
    address = ("127.0.0.1", int(os.environ["DB_PORT"]))
    with socket.create_connection(address, timeout=10) as conn, conn.makefile("rwb") as redis:
        call(redis, "AUTH", os.environ["DB_PASSWORD"])
        return call(redis, "INCR", "visits")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/health":
            return self.reply(200, "ok")
        try:
            visit = count_visit()
        except OSError as error:
            return self.reply(503, f"The database is away: {error}")
        self.reply(200, f"{os.environ['GREETING']}, visitor {visit}")

    def reply(self, status, text):
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())


# A container's first process ignores the signals that it does not handle.
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
