clickHouseDatabase: default
clickHouseTable: other_events
splitMessages: true
recordsAt: [/batch, ""]
timeZone: Europe/Paris
columns:
  text: [/text, "message:/note", record]
  born: &time {from: /born, epochUnit: us, onError: missing}
  died: {<<: *time, timeFormat: "%d.%m.%Y"}
  price: {as: base64Decimal, scale: 2}
  origin: {value: 007}
routes:
  - when: {/type: heartbeat}
    drop: true
  - &tracks
    when: {/type: [track, null], "attribute:env": True}
    table: tracks
    batchRowCount: 10
    columns: {name: /event, rest: unknownFields}
  - <<: *tracks
    when:
      /n: 1
