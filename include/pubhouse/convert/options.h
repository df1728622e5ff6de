/* What a converter is compiled from, besides a table's schema. */
#pragma once

#include "pubhouse/convert/layout.h"
#include "pubhouse/records/settings.h"

/* All zero is the default settings, without a server. */
typedef struct {
    const ph_mapping *mapping;
    const ph_record_rules *rules; /* a field that routes or recordsAt read is not unknown */
    const char *server_zone;      /* NULL or empty if there is no server */
    unsigned server_version;      /* as 2607 for 26.7; 0 if there is no server */
    ph_defaults_style defaults;
    const char *payload_column; /* if set, filled like `_raw_message` */
    /* An entry of `columns` whose column is gone is skipped, as an inherited one always is. */
    bool after_change;
    /* A record whose message has no id comes from a file. The cells that Pub/Sub would fill get
     * their type's zero, but for the attributes that the message does have. */
    bool dry_run;
} ph_convert_options;
