"""Serves one file on loopback in byte ranges, as an object store does. Prints its port."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

FILE = Path(sys.argv[1])
DATA = FILE.read_bytes()
BUSY = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.split("?")[0] != f"/{FILE.name}":
            self.send_error(404)
            return
        first, last = map(int, self.headers.get("Range", f"bytes=0-{len(DATA)}")[6:].split("-"))
        # In the file's last tiles, a link may be told to expire, or the server to be busy once.
        if (
            last > len(DATA) - 50_000
            and "Range" in self.headers
            and ("expires" in self.path or ("busy" in self.path and not BUSY))
        ):
            BUSY.extend([True] * ("busy" in self.path))
            self.send_error(503 if "busy" in self.path else 403)
            return
        part = DATA[first : last + 1]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(DATA)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(part)

    def do_HEAD(self):
        self.do_GET()


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
