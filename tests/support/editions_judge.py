"""A program for a Python that has grpcio-tools, whose protoc and library know editions.

    editions_judge.py FOLDER SEED

writes a random schema.proto and its schema.pb, and prints messages in both encodings, each with
the record that it must become.
"""

import base64
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from random import Random
from typing import Any

random = Random()


def features(**choices: list[str]) -> list[str]:
    chosen = [(name, random.choice(values)) for name, values in choices.items()
              if random.random() < 0.5]
    if chosen and random.random() < 0.3:
        return [f"features = {{ {' '.join(f'{name}: {value}' for name, value in chosen)} }}"]
    return [f"features.{name} = {value}" for name, value in chosen]


def field(number: int, messages: list[str], in_oneof: bool = False) -> str:
    kind = random.choice(["sint32", "string", "string", "bool", "Open", "Closed", *messages])
    form = "" if in_oneof else random.choice(["", "", "repeated", "map"])
    choices, options = {}, []
    if kind == "string":
        choices["utf8_validation"] = ["VERIFY", "NONE"]
    if kind in messages and form != "map":
        choices["message_encoding"] = ["DELIMITED", "LENGTH_PREFIXED"]
    elif kind != "string" and form == "repeated":
        choices["repeated_field_encoding"] = ["PACKED", "EXPANDED"]
    if kind == "Closed" and (form or in_oneof):
        kind = "Open"
    elif kind == "Closed" or kind == "sint32" and not (form or in_oneof) and number % 2:
        options = ["features.field_presence = EXPLICIT",
                   f"default = {'TWO' if kind == 'Closed' else -4}"][:random.randint(1, 2)]
    elif not (form or in_oneof or kind in messages):
        choices["field_presence"] = ["EXPLICIT", "IMPLICIT", "LEGACY_REQUIRED"]
    options += features(**choices)
    declared = f"map<int32, {kind}>" if form == "map" else f"{form} {kind}"
    return f"{declared} f{number} = {number} {f'[{chr(44).join(options)}]' if options else ''};"


def body(messages: list[str]) -> str:
    return "\n".join([*(field(number, messages) for number in range(1, 9)),
                      f"oneof o {{ {field(9, messages, True)} {field(10, messages, True)} }}",
                      *(f"option {each};" for each in features(json_format=["ALLOW"])),
                      "reserved old, older;"])


def file(edition: str, text: str) -> str:
    options = features(field_presence=["IMPLICIT", "EXPLICIT"], utf8_validation=["NONE", "VERIFY"],
                       message_encoding=["DELIMITED"], repeated_field_encoding=["EXPANDED"])
    return f'edition = "{edition}";\n{text}\n' + "".join(f"option {each};\n" for each in options)


def write_schema(folder: Path) -> None:
    edition = random.choice(["2023", "2024"])
    export, local = ("export", "local") if edition == "2024" else ("", "")
    (folder / "part.proto").write_text(file(edition, f"""
        {export} enum Open {{ ZERO = 0; FIRST = 1; }}
        enum Closed {{ option features.enum_type = CLOSED; ONE = 1; TWO = 2; }}
        {export} message Part {{ {body([])} }}"""))
    (folder / "schema.proto").write_text(file(edition, f"""import "part.proto";
        message Top {{ Event event = 1; }}
        message Event {{ {body(["Part", "Inner"])} {local} message Inner {{ {body(["Part"])} }} }}
        """))
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports",
                    "-oschema.pb", "schema.proto"], cwd=folder, check=True)


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def draw(field: Any) -> Any:
    if field.enum_type:
        return random.choice(field.enum_type.values).number
    if field.type == field.TYPE_STRING:
        return random.choice(["", "text", "text", "SPOIL"])
    return random.random() < 0.5 if field.type == field.TYPE_BOOL else random.choice([0, -3, 500])


def fill(message: Any) -> None:
    message.SetInParent()
    for field in message.DESCRIPTOR.fields:
        if not field.is_required and random.random() < 0.5:
            continue
        value = getattr(message, field.name)
        if is_map(field) and field.message_type.fields[1].message_type:
            fill(value[3])
        elif is_map(field):
            value[3] = draw(field.message_type.fields[1])
        elif field.message_type:
            fill(value.add() if field.is_repeated else value)
        elif field.is_repeated:
            value.extend([draw(field), draw(field)])
        else:
            setattr(message, field.name, draw(field))


def plain(field: Any, value: Any) -> Any:
    if field.message_type:
        return record(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return field.enum_type.values_by_number[value].name if field.enum_type else value


def record(message: Any) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if is_map(field):
            result[field.name] = {str(key): plain(field.message_type.fields[1], value[key])
                                  for key in value}
        elif field.is_repeated:
            result[field.name] = [plain(field, each) for each in value]
        elif not field.has_presence or field.has_default_value or message.HasField(field.name):
            result[field.name] = plain(field, value)
    return result


def main(folder: Path) -> None:
    pool, descriptors, factory, json_format, errors = (
        import_module(f"google.protobuf.{name}") for name in
        ("descriptor_pool", "descriptor_pb2", "message_factory", "json_format", "message"))
    write_schema(folder)
    for each in descriptors.FileDescriptorSet.FromString((folder / "schema.pb").read_bytes()).file:
        pool.Default().Add(each)
    top = factory.GetMessageClass(pool.Default().FindMessageTypeByName("Top"))
    for _ in range(20):
        message = top()
        fill(message.event)
        binary = message.SerializeToString()
        text = json_format.MessageToJson(message, indent=None).encode()
        cases = [("json", text, record(message.event)), ("binary", binary, record(message.event))]
        spoilt = binary.replace(b"SPOIL", b"\xffPOIL", 1)
        try:
            cases.append(("binary", spoilt, record(top.FromString(spoilt).event)))
        except errors.DecodeError:
            cases.append(("binary", spoilt, {"refused": True}))
        for encoding, payload, wanted in cases:
            print(json.dumps([encoding, payload.hex(), wanted]))


if __name__ == "__main__":
    random.seed(int(sys.argv[2]))
    main(Path(sys.argv[1]))
