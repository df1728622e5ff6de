"""A column's timeFormat as a list."""


def test_each_form_in_the_list_is_stored(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, at DateTime('UTC')")
    pubhouse.settings.update(columns={"at": {"timeFormat": ["auto", "%d/%m/%Y"]}})
    assert 'field "at" (timeFormat: [auto, "%d/%m/%Y"])' in pubhouse.run("check").output

    forms = ["2026-01-15T00:00:00Z", "1768435200", "15/01/2026", "soon"]
    broker.publish_all(f'{{"id": {n}, "at": "{form}"}}' for n, form in enumerate(forms))
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.ids() == [0, 1, 2]
    assert clickhouse.column("SELECT DISTINCT toString(at) FROM events") == ["2026-01-15 00:00:00"]
    error, = clickhouse.dead_letters().values()
    assert error.endswith("it matches no item of the column's timeFormat")
