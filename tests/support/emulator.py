"""Google's Pub/Sub emulator, set up and read through its REST interface."""

import base64
import itertools
import json
import shutil
import subprocess
from pathlib import Path
from typing import Any, Iterable, Mapping

from .broker import Published
from .network import fetch, reserve_port
from .subscription import Payload, payload_bytes
from .waiting import wait_until

MISSING = ("Google's Pub/Sub emulator is not installed: it needs java, gcloud and "
           "`gcloud components install pubsub-emulator`")


def find_jar() -> Path | None:
    gcloud = shutil.which("gcloud")
    if not gcloud or not shutil.which("java"):
        return None
    return next(Path(gcloud).resolve().parents[1].glob("platform/pubsub-emulator/lib/*.jar"), None)


class Emulator:
    """Like the strict broker, it has a `subscription` to publish to and a dead-letter `topic`."""

    def __init__(self, folder: Path) -> None:
        self.port = reserve_port()
        self.address = f"127.0.0.1:{self.port}"
        self._projects = (f"projects/test-{number}" for number in itertools.count(1))
        with open(folder / "emulator.log", "wb") as log:
            self._process = subprocess.Popen(
                ["java", "-XX:TieredStopAtLevel=1", "-jar", str(find_jar()), "--host=127.0.0.1",
                 f"--port={self.port}"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until(self._answers, "the emulator to start")
            self.use_new_project()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _answers(self) -> bool:
        assert self._process.poll() is None, "the emulator exited"
        try:
            return fetch(self.port, "GET", "/").status == 200
        except OSError:
            return False

    def call(self, method: str, resource: str, **body: Any) -> Any:
        reply = fetch(self.port, method, f"/v1/{resource}",
                      json.dumps(body).encode() if method in ("PUT", "POST") else None,
                      {"Content-Type": "application/json"})
        assert reply.status == 200, reply.body
        return json.loads(reply.body)

    def use_new_project(self, **subscription_fields: Any) -> None:
        """Makes new topics and subscriptions. A field is like enableMessageOrdering=True."""
        project = self._project = next(self._projects)
        self.input_topic = f"{project}/topics/events"
        self.subscription = f"{project}/subscriptions/events"
        self.topic = f"{project}/topics/dead-letters"
        self._dead_letters = f"{project}/subscriptions/dead-letters"
        self._published: list[Published] = []
        self.call("PUT", self.input_topic)
        self.call("PUT", self.topic)
        self.call("PUT", self.subscription, topic=self.input_topic, **subscription_fields)
        self.call("PUT", self._dead_letters, topic=self.topic, ackDeadlineSeconds=600)

    def use_avro_schema(self, definition: str, encoding: str = "BINARY") -> str:
        """Creates `schema`, and returns its revision's id. The emulator has no Protobuf schemas.

        The input topic and the subscription are made anew under their names. Messages must then
        fit the schema, and get its attributes.
        """
        self.schema = f"{self._project}/schemas/events"
        created = self.call("POST", f"{self._project}/schemas?schemaId=events", type="AVRO",
                            definition=definition)
        self.call("DELETE", self.subscription)
        self.call("DELETE", self.input_topic)
        self.call("PUT", self.input_topic,
                  schemaSettings={"schema": self.schema, "encoding": encoding})
        self.call("PUT", self.subscription, topic=self.input_topic)
        return created["revisionId"]

    def commit_revision(self, definition: str) -> str:
        """Adds a revision to `schema`, and returns its id."""
        schema = {"name": self.schema, "type": "AVRO", "definition": definition}
        return self.call("POST", f"{self.schema}:commit", schema=schema)["revisionId"]

    def delete_revision(self, revision_id: str) -> None:
        self.call("DELETE", f"{self.schema}@{revision_id}:deleteRevision")

    def publish_all(self, payloads: Iterable[Payload], attributes: Mapping[str, str] | None = None,
                    ordering_key: str = "") -> list[str]:
        """Returns the message ids."""
        messages = [{"data": base64.b64encode(payload_bytes(payload)).decode(),
                     "attributes": attributes or {}, "orderingKey": ordering_key}
                    for payload in payloads]
        return [message_id for first in range(0, len(messages), 1000)
                for message_id in self.call("POST", f"{self.input_topic}:publish",
                                            messages=messages[first:first + 1000])["messageIds"]]

    def pull(self, subscription: str) -> list[Published]:
        """Takes, without acking, what is available at once."""
        reply = self.call("POST", f"{subscription}:pull", maxMessages=1000, returnImmediately=True)
        messages = [received["message"] for received in reply.get("receivedMessages", [])]
        return [Published(base64.b64decode(message.get("data", "")), message.get("attributes", {}),
                          message.get("orderingKey", "")) for message in messages]

    @property
    def published(self) -> list[Published]:
        """What the dead-letter topic has got so far."""
        self._published += self.pull(self._dead_letters)
        return self._published
