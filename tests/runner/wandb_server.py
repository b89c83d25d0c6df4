"""A stand-in for the server of Weights & Biases, on this machine, for the real client."""

import gzip
import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HISTORY, SUMMARY = "wandb-history.jsonl", "wandb-summary.json"


class Server(ThreadingHTTPServer):
    """The client sends each file as numbered lines. A line that comes again replaces the first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = defaultdict(dict)  # what the client has said of each, by its ID
        self.files = defaultdict(dict)  # lines by their numbers, by the run's ID and the name

    def lines(self, run_id, name):
        return [json.loads(line) for _, line in sorted(self.files[run_id, name].items())]

    def receive(self, run_id, files):
        for name, chunk in files.items():
            self.files[run_id, name].update(enumerate(chunk["content"], chunk["offset"]))

    def answer(self, query, variables):
        run_id = variables.get("name")
        if "upsertBucket" in query:
            run_id = run_id or variables["id"]
            self.runs[run_id] |= {k: v for k, v in variables.items() if v is not None}
            project = {"name": "project", "entity": {"name": "team"}}
            bucket = {"id": run_id, "name": run_id, "project": project}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "RunResumeStatus" in query and run_id in self.runs:
            history, summary = self.lines(run_id, HISTORY), self.lines(run_id, SUMMARY)
            bucket = {
                "id": run_id,
                "config": "{}",
                "wandbConfig": '{"t": 1}',
                "historyLineCount": len(history),
                "historyTail": json.dumps(list(map(json.dumps, history[-1:]))),
                "summaryMetrics": json.dumps(summary[-1] if summary else {}),
                "eventsTail": "[]",
                "eventsLineCount": 0,
                "logLineCount": 0,
            }
            return {"model": {"bucket": bucket}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "", "uploadHeaders": [], "files": []}}
        viewer = {"id": "user", "entity": "team", "username": "user"}
        return {"viewer": viewer, "serverInfo": {"features": []}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, reply = self.rfile.read(int(self.headers.get("Content-Length", 0))), {}
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        if self.path.endswith("/file_stream"):
            self.server.receive(self.path.split("/")[-2], json.loads(body).get("files") or {})
        elif self.path.endswith("/graphql"):
            asked = json.loads(body)
            reply = {"data": self.server.answer(asked["query"], asked.get("variables") or {})}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
