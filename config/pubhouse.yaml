# Settings for pubhouse. Change the first two groups, then try them with
# `sudo CREDENTIALS_DIRECTORY=/etc/pubhouse pubhouse check`.
# A line that begins `#name:` shows the default or, where there is none, an example or nothing.
# ${NAME} in a value is taken from the environment. configuration.md has the details.

# ---- Source and destination ----

inputSubscription: projects/my-project/subscriptions/events-clickhouse

# The HTTP interface: http://HOST:8123 or https://HOST:8443. A list of replicas fails over.
clickHouseUrl: http://localhost:8123
clickHouseDatabase: default
# Its columns say which fields are read, and as what types. It must exist, unless createTable is set.
# A source in braces, as in events_{/type}, stands for its value in each record.
clickHouseTable: events
clickHouseUsername: default

# The systemd units read /etc/pubhouse/clickhouse-password as root and hand it over at this path.
# Outside systemd, set CREDENTIALS_DIRECTORY=/etc/pubhouse, or name any file here.
clickHousePasswordFile: ${CREDENTIALS_DIRECTORY}/clickhouse-password
# Or, in place of that line, the password itself, which may be empty. Under systemd this file is
# readable by every user, so take the password from the environment.
#clickHousePassword: ${CLICKHOUSE_PASSWORD}

# ---- Bad messages: a table, a topic or both ----

# In the same database; dead-letters.sql creates it.
clickHouseDeadLetterTable: dead_letters
#deadLetterTopic: projects/my-project/topics/events-dead

# ---- Batches ----

# With both set, or neither, the first limit that is reached closes a batch. windowSeconds alone
# closes it at each multiple on the clock. batchRowCount alone never closes it by time.
# While batchRowCount is unset, the full batches of each second go as one INSERT.
#windowSeconds: 30
#batchRowCount: 1000
# The most rows in one INSERT.
#maxInsertBlockSize: 1000000

# ---- From message to records ----

# json, avro, protobuf, or raw for payloads that are not to be parsed. Unset, a message
# is JSON unless it names a schema.
#payloadFormat:
# auto (by content-encoding, or JSON's first bytes), none, gzip, zlib, zstd, lz4 or snappy.
#payloadCompression: auto
# Whether a message may hold several records, as JSON lines or an array.
#splitMessages: false
# Where the records are: a JSON Pointer, or a list of which the first that is present counts.
#recordsAt: [/batch, ""]
# A JSON payload that is empty or null: deadLetter or drop.
#emptyMessage: deadLetter
# A record takes the first route whose conditions all hold, or else goes to clickHouseTable.
# A route drops its records, or names their table with `table: NAME`. In place of a value, a
# condition may have a pattern with * and ?, such as {matches: 'debug_*'}.
#routes:
#  - when: {/type: [heartbeat, ping], "attribute:env": prod}
#    drop: true

# ---- Avro and Protobuf ----

# An Avro schema, a .proto file or a descriptor set. Unset, schemas are fetched from Pub/Sub.
#schemaFile:
# The full name of the message type, such as shop.v1.Order. Unset, the schema's first.
#protobufMessage:
# binary, json, container (Avro) or delimited (Protobuf); the last two need splitMessages.
# Unset, each message's attribute decides, and without one it is binary.
#payloadEncoding:

# ---- From record to row ----

# A missing field: strict (NULL or a dead letter), columnDefault (the column's DEFAULT, else as
# strict) or typeDefault (the column's DEFAULT, else NULL or the type's zero).
#missingField: columnDefault
# The unit of a time that is given as a number: auto (by its size), s, ms, us or ns.
#epochUnit: auto
# The zone of a time without an offset, where the column's type names none: a name, or server.
#timeZone: UTC
# exact, or loose to match names that differ only in letter case, _, - or spaces.
#fieldNames: exact
# What "" counts as in a column that is no string: value or missing.
#emptyString: value
# A field that no column takes: warn, deadLetter, ignore or addColumn. With createTable, the default
# is addColumn.
#unknownFields: warn
# No column is added to a table that has this many.
#maxColumns: 500
# Creates a table that is missing: true, or all that follows the name in CREATE TABLE.
#createTable: false
# The most tables that a name with a placeholder, such as events_{/type}, stands for.
#maxTables: 100
# Columns that are not filled from the top-level field of their own name. An entry may also be a
# list of sources, or a mapping such as {from: /latency, as: duration} or
# {timeFormat: [auto, "%d/%m/%Y"]}.
#columns:
#  user_id: /user/id
#  region: attribute:region
# How often the table's schema is read. 0: only on SIGHUP and when the server reports a mismatch.
#schemaRefreshSeconds: 60

# ---- INSERTs ----

# Lets the server drop a retried INSERT that it has stored already.
#insertDeduplicate: true
# Skips messages that the table has already. Needs the columns _message_id and _publish_time,
# and with splitMessages _record_index.
#deduplicateMessages: false
# Replicas that must confirm an INSERT: a number, or auto. 0 turns quorum off. Unset, the server
# decides.
#insertQuorum: auto
# Waits until the shards of a Distributed table have the rows.
#insertDistributedSync: true
# After so many retries pulling pauses until the server is back. No message is given up.
#maxRetries: 5
#insertConcurrency: 2
# zstd or none.
#insertCompression: zstd
#insertTimeoutSeconds: 120
# Further server settings for each INSERT.
#clickHouseSettings:
#  log_comment: pubhouse

# ---- Pulling ----

# Memory for unacknowledged messages, 32MiB or more. The process takes up to 48 MiB besides.
#maxBufferedBytes: 128MiB
# Pub/Sub gives each stream 10 MB/s.
#pullStreams: 4
# The lease, renewed for as long as a message is held: 10 to 600.
#ackDeadlineSeconds: 60
# How long a stop may take before what is not stored is nacked.
#shutdownSeconds: 30

# ---- Credentials and TLS ----

# Unset, Google's default search applies, which ends at the machine's service account.
#credentialsFile: ${CREDENTIALS_DIRECTORY}/google-key.json
# Always over TLS. At pubsub.REGION.rep.googleapis.com:443, deadLetterTopic needs a storage policy
# that is enforced in transit.
#pubsubEndpoint: pubsub.googleapis.com:443
# Private CAs, in place of the system's.
#pubsubCaFile: /etc/pubhouse/pubsub-ca.pem
#clickHouseCaFile: /etc/pubhouse/clickhouse-ca.pem
# A client certificate for ClickHouse.
#clickHouseCertFile: /etc/pubhouse/client.pem
#clickHouseKeyFile: ${CREDENTIALS_DIRECTORY}/client-key

# ---- Logs and metrics ----

# debug, info, warn or error.
#logLevel: info
# text or json.
#logFormat: text
# Whether the log of `run` may quote values from messages. Dead letters always do.
#logValues: false
# How often the metrics line is logged. 0: only on SIGUSR1 and at exit.
#metricsIntervalSeconds: 30
# Where to serve /metrics, /status, /healthz and /readyz, such as 127.0.0.1:9464.
# :PORT means every IPv4 address.
#metricsListen: off

# ---- Several pipelines ----

# Each takes the settings above as its defaults. Those of the log and the metrics, and
# shutdownSeconds, are the same for all.
#pipelines:
#  events: {}
#  orders:
#    inputSubscription: projects/my-project/subscriptions/orders-clickhouse
#    clickHouseTable: orders
