"""A .proto file that imports others. Where protoc takes the files, it is the judge."""

import os
import subprocess

import pytest

PROTO3 = 'syntax = "proto3";\n'
PAYLOAD = b"\n\x02\x08\x07"  # the message of field 1 has 7 in its field 1


@pytest.fixture
def read(cli, tmp_path):
    """Writes the files, and gives field `f` of PAYLOAD by the first of them, or the error."""
    def read(files, *options):
        for name, text in files.items():
            path = tmp_path / "protos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else (PROTO3 + text).encode())
        process = cli.call("convert", "--whole", "--payloadFormat=protobuf", "--structure=f String",
                           f"--schemaFile=protos/{next(iter(files))}", *options, stdin=PAYLOAD)
        return process.stderr if process.status else process.stdout[1:].decode()
    return read


def holder(package, name, member):
    return f"package {package}; message {name} {{ int32 {member} = 1; }}"


TAKEN = {
    "from a folder above": {
        "a/b/m.proto": 'package a.b; import "a/c/t.proto"; message M { c.T f = 1; }',
        "a/c/t.proto": holder("a.c", "T", "right")},
    "public, through two files": {
        "m.proto": 'import weak "x.proto"; message M { p.T f = 1; }',
        "x.proto": 'import public "y.proto";', "y.proto": 'import public "t.proto";',
        "t.proto": holder("p", "T", "right")},
    "a diamond": {
        "m.proto": 'import "x.proto"; import "y.proto"; message M { p.T f = 1; }',
        "x.proto": 'import "t.proto"; message X { p.T t = 1; }',
        "y.proto": 'import public "t.proto";', "t.proto": holder("p", "T", "right")},
    "a nearer type that is not imported": {
        "m.proto": 'package a.b; import "x.proto"; import "t.proto"; message M { T f = 1; }',
        "x.proto": 'import "near.proto";', "near.proto": holder("a.b", "T", "wrong"),
        "t.proto": holder("a", "T", "right")},
    "a namesake above": {
        "a/t.proto": 'import "t.proto"; message M { p.T f = 1; }',
        "t.proto": holder("p", "T", "right")},
    "saved on Windows": {
        "m.proto": b'\xef\xbb\xbfimport "t.proto";\r\n\r\nmessage M { optional T f = 1; }',
        "t.proto": b'\xef\xbb\xbfsyntax = "proto3";\r\n// x\r\nmessage T { int32 right = 1; }'},
}


@pytest.mark.parametrize("files", TAKEN.values(), ids=TAKEN)
def test_a_type_is_the_one_that_protoc_finds(read, tmp_path, files):
    assert read(files) == '{"right":7}'
    subprocess.run(["protoc", "-I.", "--include_imports", "-o../set.pb", next(iter(files))],
                   cwd=tmp_path / "protos", check=True)
    assert read({"set.pb": (tmp_path / "set.pb").read_bytes()}) == '{"right":7}'


def test_the_nearest_file_wins_and_the_schemas_own_folder_comes_last(read):
    assert read({"a/b/m.proto": 'import "x/x.proto"; message M { p.T f = 1; }',
                 "a/x/x.proto": 'import public "t.proto";', "x/x.proto": "broken",
                 "a/b/t.proto": holder("p", "T", "right")}) == '{"right":7}'


def test_a_file_under_two_names_is_read_once(read):
    assert read({"a/m.proto": 'import "t.proto"; import "a/t.proto"; message M { p.T f = 1; }',
                 "a/t.proto": holder("p", "T", "right")}) == '{"right":7}'


def test_a_missing_file_matters_only_to_a_message_that_reaches_its_types(read):
    files = {"m.proto": 'import "t.proto"; message M { T f = 1; }'
                        'message N { map<bool, U> f = 1; }',
             "t.proto": 'import "gone/v.proto";\nmessage T { int32 right = 1; }\n'
                        "message U { gone.V v = 1; }"}
    assert read(files) == '{"right":7}'
    assert ('protos/t.proto: line 4, column 13: field U.v: its type gone.V is not defined; it may '
            'be in the import "gone/v.proto", which is not found'
            ) in read(files, "--protobufMessage=N")


@pytest.mark.parametrize("missing, name, outcome", [
    ("near.proto", "T", 'its type T may be .shop.T, or one in the import "near.proto"'),
    ("shop/v1/near.proto", "T", "may be .shop.T"),
    ("shop/common/c.proto", "common.T", "may be .common.T"),
    ("near.proto", ".shop.T", '{"shop":7}'),
    ("near.proto", "shop.T", '{"shop":7}'),
    ("near.proto", "common.T", '{"common":7}'),
    ("buf/validate/validate.proto", "T", '{"shop":7}'),
    ("google/protobuf/descriptor.proto", "T", '{"shop":7}'),
])
def test_a_name_that_a_missing_file_may_have_too_is_refused(read, missing, name, outcome):
    assert outcome in read({
        "m.proto": f'package shop.v1; import "{missing}"; import "s.proto"; import "c.proto";'
                   f"message M {{ {name} f = 1 [(buf.validate.field).required = true,"
                   " (shop.secret) = false]; }",
        "s.proto": holder("shop", "T", "shop"), "c.proto": holder("common", "T", "common")})


@pytest.mark.parametrize("files, cause", [
    ({"m.proto": 'import "a.proto"; message M {}', "a.proto": 'import "b.proto";',
      "b.proto": 'import public "a.proto";'},
     "b.proto: line 2, column 15: the imports form a circle: a.proto -> b.proto -> a.proto"),
    ({"m.proto": 'import "m.proto"; message M {}'}, "a circle: m.proto -> m.proto"),
    ({"m.proto": 'import "a.proto"; message M { T f = 1; }', "a.proto": 'import "t.proto";',
      "t.proto": "message T {}"}, "protos/t.proto, which this file does not import"),
    ({"m.proto": 'import "a.proto"; message M {}', "a.proto": "\nmessage {"},
     "protos/a.proto: line 3, column 9: expected a name"),
    ({"m.proto": 'import "a.proto"; message M {}', "a.proto": "message M {}"}, "defined twice"),
    ({"m.proto": 'import public "a.proto";', "a.proto": "message M {}"}, "defines no message"),
    ({"m.proto": "".join(f'import "{n}.proto";' for n in range(1000))}, "more than 1000 files"),
    ({"m.proto": 'import "a.proto";' * 10001}, "more than 10000 imports"),
    ({"m.proto": 'import "a.proto"; import "b.proto";', "a.proto": f"/*{' ' * 2**23}*/",
      "b.proto": f"/*{' ' * 2**23}*/"}, "more than 16 MiB in all"),
], ids=lambda value: value[-25:] if isinstance(value, str) else "")
def test_bad_files_are_refused_with_the_place(read, files, cause):
    assert cause in read(files)


@pytest.mark.parametrize("name", ["{}/t.proto", "../t.proto", "a/../../t.proto", "t.txt",
                                  r"t.proto\0.proto", "pipe.proto", "folder.proto"])
def test_an_import_reads_only_a_proto_file_below_a_folder_of_the_search(read, tmp_path, name):
    for file in ("t.proto", "t.txt"):
        (tmp_path / file).write_text("message T {}")
    os.mkfifo(tmp_path / "pipe.proto")
    (tmp_path / "folder.proto").mkdir()
    assert "its type T is not defined; it may be in the import" in read(
        {"m.proto": f'import "{name.format(tmp_path)}"; message M {{ T f = 1; }}', "a/a.proto": ""})
