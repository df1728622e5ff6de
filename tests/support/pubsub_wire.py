"""Pub/Sub's protobuf messages, with the fields that matter here, on Google's own runtime."""

from types import SimpleNamespace

from google.protobuf import descriptor_pb2, message_factory

# "NUMBER TYPE NAME", with * after a repeated type. Text that a client may get wrong is declared
# as bytes, so that it reaches the broker's checks.
_MESSAGES = {
    "Entry": "1 bytes key, 2 bytes value",
    "Timestamp": "1 int64 seconds, 2 int32 nanos",
    "PubsubMessage": "1 bytes data, 2 Entry* attributes, 3 string message_id,"
                     "4 Timestamp publish_time, 5 string ordering_key",
    "StreamingPullRequest":
        "1 string subscription, 2 bytes* ack_ids, 3 int32* modify_deadline_seconds,"
        "4 bytes* modify_deadline_ack_ids, 5 int32 stream_ack_deadline_seconds,"
        "6 string client_id, 7 int64 max_outstanding_messages, 8 int64 max_outstanding_bytes,"
        "10 int64 protocol_version",
    "SubscriptionProperties": "1 bool exactly_once_delivery_enabled,"
                              "2 bool message_ordering_enabled",
    "AcknowledgeRequest": "1 string subscription, 2 bytes* ack_ids",
    "ModifyAckDeadlineRequest": "1 string subscription, 3 int32 ack_deadline_seconds,"
                                "4 bytes* ack_ids",
    "PublishRequest": "1 string topic, 2 PubsubMessage* messages",
    "PublishResponse": "1 string* message_ids",
    "GetSubscriptionRequest": "1 string subscription",
    "GetTopicRequest": "1 string topic",
    "Topic": "1 string name, 6 SchemaSettings schema_settings",
    "SchemaSettings": "1 string schema, 2 int32 encoding, 4 string last_revision_id",
    "GetSchemaRequest": "1 string name, 2 int32 view",
    "Schema": "1 string name, 2 int32 type, 3 string definition, 4 string revision_id,"
              "8 CompiledSchema compiled",
    "CompiledSchema": "1 string root_message, 2 bytes descriptors",
    "Destination": "1 string name",  # a push endpoint, a table or a bucket
    "Subscription": "1 string name, 2 string topic, 4 Destination push_config,"
                    "5 int32 ack_deadline_seconds, 10 bool enable_message_ordering,"
                    "15 bool detached, 16 bool enable_exactly_once_delivery,"
                    "18 Destination bigquery_config, 22 Destination cloud_storage_config",
    "Any": "1 string type_url, 2 bytes value",
    "Status": "1 int32 code, 2 string message, 3 Any* details",
    "ErrorInfo": "1 string reason, 2 string domain, 3 Entry* metadata",
}


def _compile() -> SimpleNamespace:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="pubsub.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, declared, name in map(str.split, fields.split(",")):
            kind = declared.rstrip("*")
            label = kinds.LABEL_OPTIONAL if kind == declared else kinds.LABEL_REPEATED
            field = message.field.add(name=name, number=int(number), label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    return SimpleNamespace(**message_factory.GetMessages([file]))


pb = _compile()


def varint(number: int) -> bytes:
    """A negative number takes 64 bits."""
    number, encoded = number % 2**64, bytearray()
    while number > 0x7f:
        encoded.append(number & 0x7f | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def field_head(number: int, size: int) -> bytes:
    """What precedes a field of `size` bytes; for joining responses from ready-made pieces."""
    return bytes([number << 3 | 2]) + varint(size)
