"""The linter of the source's structure notices each kind of departure."""

import pytest

from structure import departures

SOUND = {
    "include/pubhouse/base.h": "void ph_log(void);\nvoid ph_loop_turn(void);",
    "include/pubhouse/pubsub.h": "",
    "src/cli/main.c": "void f(void) { ph_loop_turn(); }",
    "include/pubhouse/sql/lexer.h": '#include "pubhouse/base.h"',
    "include/pubhouse/sql/type.h": '#include "pubhouse/sql/lexer.h"',
    "include/pubhouse/convert.h": '#include "pubhouse/sql/type.h"',
    "src/sql/lexer.c": '#include "pubhouse/sql/lexer.h"\nvoid f(void) { ph_log(); }',
    "src/sql/names.h": "",
    "src/convert/row.c": '#include "encode/text.h"',
    "src/convert/limits.h": "",
    "src/convert/encode/text.h": "",
}


@pytest.mark.parametrize("file, line, departure", [
    ("src/sql/lexer.c", '#include "names.h"', None),
    ("src/sql/names.h", '#include "pubhouse/convert.h"', "of a later part"),
    ("src/convert/row.c", '#include "sql/names.h"', "is private"),
    ("src/convert/row.c", '#include "../sql/names.h"', "is private"),
    ("include/pubhouse/sql/type.h", '#include "sql/names.h"', "is private"),
    ("src/sql/lexer.c", '#include "pubhouse/sql/type.h"', "sql/lexer -> sql/type"),
    ("src/convert/encode/text.h", '#include "convert/limits.h"', "src/convert/encode ->"),
    ("src/sql/names.h", "void ph_name(void);", "prefixed: ph_name"),
    ("src/convert/row.c", "void f(void) { ph_loop_turn(); }", "turns the loop"),
    ("src/cli/main.c", '#include "pubhouse/pubsub.h"', "for the service to use"),
    pytest.param("src/cli/main.c", "\n" * 3000, "arguments and printing", id="a long cli"),
])
def test_a_departure_is_reported(tmp_path, file, line, departure):
    for name, text in {**SOUND, file: f"{SOUND[file]}\n{line}"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    found = departures(tmp_path.resolve())
    assert [departure in each for each in found] == [True] if departure else not found, found
