import base64
import http.cookiejar
import json
import secrets
import urllib.parse
import urllib.request


class Visitor:
    """Makes the requests that the page makes, without the weight of a browser."""

    def __init__(self, url, password):
        self.url, self.session = url, secrets.token_hex(8)
        self.opener = urllib.request.build_opener(
            urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        )
        self.opener.open(
            f"{url}/login", urllib.parse.urlencode({"username": "x", "password": password}).encode()
        )
        self.config = json.load(self.opener.open(f"{url}/config"))
        self.parts = {part["id"]: part["props"] for part in self.config["components"]}
        self.heartbeat = self.opener.open(f"{url}/gradio_api/heartbeat/{self.session}")

    def post(self, path, **body):
        data = json.dumps(body | {"session_hash": self.session}).encode()
        request = urllib.request.Request(
            f"{self.url}/gradio_api/{path}", data, {"Content-Type": "application/json"}
        )
        return json.load(self.opener.open(request))

    def act(self, name, **fields):
        """Gives what the action left on the status line."""
        action = next(one for one in self.config["dependencies"] if one["api_name"] == name)
        data = [
            fields.get(self.parts[i]["label"], self.parts[i].get("value")) for i in action["inputs"]
        ]
        self.status = action["outputs"][0]
        if not action["queue"]:
            return json.loads(self.post("run/predict", data=data, fn_index=action["id"])["data"][0])
        self.post("queue/join", data=data, fn_index=action["id"])
        with self.opener.open(
            f"{self.url}/gradio_api/queue/data?session_hash={self.session}"
        ) as stream:
            messages = [json.loads(line[6:]) for line in stream if line.startswith(b"data: ")]
        done = next(m for m in messages if m["msg"] == "process_completed")
        status = done["output"]["data"][0]
        return json.loads(status) if isinstance(status, str) else {}

    def poll(self, job, **known):
        return json.loads(
            self.post(
                "component_server/",
                component_id=self.status,
                fn_name="poll",
                data={"job": job} | known,
            )
        )

    def ask(self, prompt, tokens):
        job, steps, places, news = (
            self.act("run", **{"Prompt": prompt, "New tokens": tokens})["job"],
            [],
            [],
            {},
        )
        while news.get("busy", True):
            news = self.poll(job, known=len(steps))
            steps += news.get("view", {}).get("steps", [])
            places += [news["place"]] if "place" in news else []
        return steps, places, json.loads(base64.b64decode(self.act("save")["file"]["base64"]))
