clickHouseDatabase: default
clickHouseTable: events_{/type}
createTable: true
maxTables: 20
maxColumns: 50
columns:
  born: {timeFormat: [auto, "%d/%m/%Y", "%s.%f"]}
routes:
  - when: {/type: [ping, {matches: 'debug_?\**'}]}
    drop: true
  - when: {"attribute:kind": {matches: "cdc*"}}
    table: "{attribute:kind}_{{{message:/source/table}}}"
    createTable: (id UInt64) ENGINE = ReplacingMergeTree ORDER BY id
    unknownFields: addColumn
  - {when: {/n: 1}, table: "t_{record}", createTable: false}
