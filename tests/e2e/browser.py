"""Headless Chromium, driven over the pipe of its DevTools protocol."""

import json
import os
import shutil
import subprocess

CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe --window-size=1300,1400"
)


def find_chromium():
    return shutil.which(os.environ.get("QUOTARIG_CHROMIUM", "chromium"))


class Browser:
    """One tab. `errors` collects its exceptions, console messages and network requests."""

    def __init__(self, profile_directory):
        arguments = [
            find_chromium(),
            *CHROMIUM_FLAGS.split(),
            f"--user-data-dir={profile_directory}",
        ]
        if os.geteuid() == 0:
            arguments.append("--no-sandbox")  # Chromium's sandbox does not start as root
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.receive_buffer, self.last_request_id, self.session = b"", 0, {}
        self.errors, self.url, self.has_loaded = [], None, False
        tab = self.send_command("Target.createTarget", url="about:blank")
        self.session = self.send_command("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send_command(f"{domain}.enable")

    def close(self):
        self.process.communicate(b'{"id": 0, "method": "Browser.close"}\0')

    def receive_message(self):
        while b"\0" not in self.receive_buffer:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium closed its DevTools pipe"
            self.receive_buffer += chunk
        text, self.receive_buffer = self.receive_buffer.split(b"\0", 1)
        message = json.loads(text)
        method, params = message.get("method"), message.get("params")
        self.has_loaded |= method == "Page.loadEventFired"
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded") or (
            method == "Network.requestWillBeSent" and params["request"]["url"] != self.url
        ):
            self.errors.append(params)
        return message

    def send_command(self, method, **params):
        self.last_request_id += 1
        message = {"id": self.last_request_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (response := self.receive_message()).get("id") != self.last_request_id:
            pass
        return response["result"]

    def open_file(self, path):
        self.url, self.has_loaded = path.as_uri(), False
        self.send_command("Page.navigate", url=self.url)
        while not self.has_loaded:
            self.receive_message()

    def evaluate(self, script):
        """Returns the value of the expression `script`, after pending drawing has finished."""
        await_frame = "await new Promise(requestAnimationFrame);"
        expression = f"(async () => {{ {await_frame * 3} return {script}; }})()"
        response = self.send_command(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in response, response
        return response["result"].get("value")

    def evaluate_for_each(self, selector, script):
        """Evaluates `script` for each element that matches `selector`, with `e` bound to it."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {script})"
        )

    def get_texts(self, selector):
        return self.evaluate_for_each(selector, "e.textContent")

    def send_mouse_event(self, event_type, selector, x_fraction, **params):
        """Sends the event at `x_fraction` of the width of the first element of `selector`."""
        box = self.evaluate_for_each(selector, "e.getBoundingClientRect().toJSON()")[0]
        position = {"x": box["x"] + x_fraction * box["width"], "y": box["y"] + box["height"] / 2}
        self.send_command(
            "Input.dispatchMouseEvent", type=f"mouse{event_type}", **position, **params
        )

    def drag(self, selector, start, end):
        self.send_mouse_event("Pressed", selector, start, button="left", clickCount=1)
        self.send_mouse_event("Moved", selector, end, button="left")
        self.send_mouse_event("Released", selector, end, button="left", clickCount=1)

    def click(self, selector):
        self.drag(selector, 0.5, 0.5)
