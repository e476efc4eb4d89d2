"""A person's requests to a running app, made over HTTP with no browser."""

import base64
import http.cookiejar
import json
import urllib.parse
import urllib.request


class Refused(Exception):
    """The app answered with an error."""


class Visitor:
    """Makes the requests that the page makes, without the weight of a browser."""

    def __init__(self, url, password=None):
        self.url = url
        self.opener = urllib.request.build_opener(
            urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        )
        if password:
            form = urllib.parse.urlencode({"username": "x", "password": password})
            self.opener.open(f"{url}/login", form.encode())
        (page,) = json.load(self.opener.open(f"{url}/config"))["components"]
        self.component = page["id"]
        self.form = self.call("site")["form"]

    def call(self, name, /, wait=False, **arguments):
        body = {
            "component_id": self.component,
            "fn_name": "call",
            "session_hash": "s",
            "data": {"name": name, "with": arguments, "wait": wait},
        }
        request = urllib.request.Request(
            f"{self.url}/gradio_api/component_server/",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        answer = json.loads(json.load(self.opener.open(request)))
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["value"]

    def upload(self, name, data):
        """Upload a file, and return its path on the server."""
        head = f'--b\r\nContent-Disposition: form-data; name="files"; filename="{name}"\r\n\r\n'
        request = urllib.request.Request(
            f"{self.url}/gradio_api/upload",
            head.encode() + data + b"\r\n--b--\r\n",
            {"Content-Type": "multipart/form-data; boundary=b"},
        )
        return json.load(self.opener.open(request))[0]

    def run(self, text, **settings):
        typed = {name: str(value) for name, value in settings.items()}
        return self.call("run", text=text, earlier=[], settings=self.form["defaults"] | typed)

    def ask(self, text, tokens):
        """Run a prompt to its end.

        Return the first steps as the viewer gets them, the places that the job had in the queue,
        and the saved trace.
        """
        job = self.run(text, max_new_tokens=tokens)
        places = []
        while job["busy"]:
            if job["place"]:
                places.append(job["place"])
            job = self.call("job", wait=True)
        assert not job["failed"], job["text"]
        scope = job["address"]["run"]
        steps = self.call("trace", scope=scope)["page"]["steps"]
        file = self.call("download", scope=scope, format="json")
        return steps, places, json.loads(base64.b64decode(file["base64"]))
