"""A W&B server on loopback, with just enough of the protocol for the real client."""

import base64
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "5ec2e7" + "0" * 34
ENTITY = "lab"


@dataclass
class StoredRun:
    name: str
    project: str
    fields: dict = field(default_factory=lambda: {"tags": [], "config": "{}", "summaryMetrics": "{}"})
    history: list = field(default_factory=list)
    exit_code: int | None = None

    def node(self):
        return self.fields | {
            "id": self.name,
            "name": self.name,
            "group": self.fields.get("groupName"),
            "projectId": 1,
            "project": {"id": "1", "name": self.project, "entity": {"id": "1", "name": ENTITY}},
            "state": "running" if self.exit_code is None else "finished",
            "description": None,
            "notes": None,
            "jobType": None,
            "historyLineCount": len(self.history),
            "historyKeys": {"lastStep": self.history[-1]["_step"] if self.history else -1},
        }


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs: dict[str, StoredRun] = {}
        self.views = []
        self.requests = []  # the path and body of each
        self.answering = threading.Event()  # while clear, requests hang
        self.answering.set()
        self.keeps_rows = True
        self.is_throttled = lambda operation, variables: False
        self.deleted = set()  # W&B never gives out a run id again

    def handle_error(self, request, client_address):
        """Clients are killed in mid-request on purpose."""

    def graphql(self, operation, variables):
        run = self.runs.get(variables.get("id") or variables.get("name") or variables.get("runName"))
        match operation:
            case "UpsertBucket":
                if variables.get("name") in self.deleted:
                    return None
                if not run:
                    run = self.runs[variables["name"]] = StoredRun(variables["name"], variables["project"])
                run.fields |= {key: value for key, value in variables.items() if value is not None}
                return {"upsertBucket": {"bucket": run.node(), "inserted": False}}
            case "RunResumeStatus":
                return {"model": {"id": "1", "name": variables["project"], "bucket": run and self._resumable(run)}}
            case "Runs":
                return {"project": self._page_of_runs(variables)}
            case "RunHistoryKeys":
                return {"project": {"run": run.node()}}
            case "RunParquetHistory":
                live = [{"_step": row["_step"]} for row in run.history]
                return {"project": {"run": {"parquetHistory": {"parquetUrls": [], "liveData": live}}}}
            case "HistoryPage":
                run = self.runs[variables["run"]]
                rows = [row for row in run.history if variables["minStep"] <= row["_step"] < variables["maxStep"]]
                return {"project": {"run": {"history": [json.dumps(row) for row in rows]}}}
            case "CreateRunFiles":
                files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
                return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
            case "UpsertView2":
                self.views.append(variables)
                return {"upsertView": {"view": {"id": "1", "name": variables["name"]}, "inserted": True}}
        return {"viewer": {"id": "1", "entity": ENTITY, "username": ENTITY}, "serverInfo": {"features": []}}

    def file_stream(self, run, body):
        files = body.get("files", {})
        if (history := files.get("wandb-history.jsonl")) and self.keeps_rows:
            start, rows = history["offset"], [json.loads(line) for line in history["content"]]
            run.history[start : start + len(rows)] = rows
        if summary := files.get("wandb-summary.json"):
            run.fields["summaryMetrics"] = summary["content"][-1]
        run.exit_code = body.get("exitcode")

    def _resumable(self, run):
        tail = json.dumps([json.dumps(row) for row in run.history[-1:]])
        counts = {"logLineCount": 0, "eventsLineCount": 0}
        return run.node() | counts | {"historyTail": tail, "eventsTail": "[]", "wandbConfig": '{"t": 1}'}

    def _page_of_runs(self, variables):
        runs = [run for run in self.runs.values() if run.project == variables["project"]]
        if not runs:
            return None
        if wanted := json.loads(variables["filters"]).get("name"):
            runs = [run for run in runs if run.name in (wanted["$in"] if isinstance(wanted, dict) else [wanted])]
        start = int(variables.get("cursor") or 0)
        end = start + variables["perPage"]
        edges = [{"node": run.node(), "cursor": str(place)} for place, run in enumerate(runs[start:end], start + 1)]
        return {"runCount": len(runs), "runs": {"edges": edges, "pageInfo": {"hasNextPage": end < len(runs)}}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self._receive()
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"api:{KEY}".encode()).decode():
            return self._reply({"errors": [{"message": "user is not logged in"}]}, 401)
        request = json.loads(body)
        if self.path == "/graphql":
            operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
            if self.server.is_throttled(operation, request.get("variables") or {}):
                return self._reply({"errors": [{"message": "rate limit exceeded"}]}, 429)
            if data := self.server.graphql(operation, request.get("variables") or {}):
                return self._reply({"data": data})
            return self._reply({"errors": [{"message": "run was previously created and deleted"}]}, 410)
        self.server.file_stream(self.server.runs[self.path.split("/")[-2]], request)
        return self._reply({})

    def do_PUT(self):
        self._receive()
        self._reply({})

    def log_message(self, *_):
        pass

    def _receive(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, body))
        self.server.answering.wait()
        return body

    def _reply(self, content, status=200):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
