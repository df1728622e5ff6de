"""A Protobuf field with the wrong wire type makes a dead letter, and never a zero."""

PROTO = """syntax = "proto3";
message M {
  message A { int32 n = 1; }
  A a = 1;
  uint64 id = 2;
  repeated int32 list = 3;
  map<string, A> by_name = 4;
  oneof choice { A first = 5; bool second = 6; }
}"""


def test_wrong_wire_types_are_dead_letters(pubhouse, broker, clickhouse, tmp_path):
    clickhouse.create_table("id UInt64, `a.n` Int32, list Array(Int32)")
    (tmp_path / "m.proto").write_text(PROTO)
    wrong = {"0a030a0178": "$.a.n", "1200": "$.id", "22070a016b12020a00": "$.by_name.k.n",
             "2a020a00 3001": "$.first.n"}
    broker.publish_all([bytes.fromhex(each) for each in [*wrong, "0a020807 1001 1801 1a020203"]])
    pubhouse.start(payloadFormat="protobuf", schemaFile="m.proto", missingField="typeDefault")
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events") == [(1, 7, [1, 2, 3])]
    errors = clickhouse.dead_letters()
    for payload, path in wrong.items():
        error = errors[bytes.fromhex(payload)]
        assert f"field {path}: it has wire type 2 (length-delimited), but" in error
        assert error.endswith("has wire type 0 (varint)")
