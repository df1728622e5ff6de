"""The strict broker's schemas: their revisions, and the attributes that name them."""

from dataclasses import dataclass
from typing import Any

from .pubsub_wire import pb

PROTOBUF, AVRO = 1, 2
ENCODINGS = {"JSON": 1, "BINARY": 2}
FULL_VIEW = 2
DELETED_SCHEMA, DELETED_REVISION = "_deleted-schema_", "_deleted-schema-revision_"


@dataclass
class Revision:
    name: str  # the schema's, as projects/P/schemas/S
    id: str
    type: int
    definition: str | bytes  # bytes are a FileDescriptorSet
    root_message: str = ""
    deleted: bool = False

    def attributes(self, encoding: str = "BINARY") -> dict[str, str]:
        """What the service adds to a message of this revision; give them to publish()."""
        return {"googclient_schemaname": self.name, "googclient_schemaencoding": encoding,
                "googclient_schemarevisionid": DELETED_REVISION if self.deleted else self.id}

    def to_wire(self, view: int) -> Any:
        schema = pb.Schema(name=self.name, type=self.type, revision_id=self.id)
        if view == FULL_VIEW and isinstance(self.definition, str):
            schema.definition = self.definition
        elif view == FULL_VIEW:
            schema.compiled.root_message = self.root_message
            schema.compiled.descriptors = self.definition
        return schema


class Schemas:
    """Adding a name again makes a new revision. The definitions are not checked."""

    def __init__(self) -> None:
        self.revisions: list[Revision] = []

    def add_avro(self, text: str, name: str = "events") -> Revision:
        return self._add(name, AVRO, text)

    def add_protobuf(self, text: str, name: str = "events") -> Revision:
        return self._add(name, PROTOBUF, text)

    def add_descriptors(self, descriptor_set: bytes, root_message: str,
                        name: str = "events") -> Revision:
        """A compiled Protobuf schema, as `protoc -o` writes it."""
        return self._add(name, PROTOBUF, descriptor_set, root_message)

    def find(self, name: str) -> Revision | None:
        """Takes NAME@REVISION, or NAME for the newest revision that is not deleted."""
        name, _, revision_id = name.partition("@")
        return next((each for each in reversed(self.revisions) if each.name == name
                     and revision_id in ("", each.id) and not each.deleted), None)

    def _add(self, name: str, kind: int, definition: str | bytes, root: str = "") -> Revision:
        revision_id = f"{0xa0000000 + len(self.revisions):08x}"
        self.revisions.append(
            Revision(f"projects/test/schemas/{name}", revision_id, kind, definition, root))
        return self.revisions[-1]
