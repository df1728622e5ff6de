/* What the rest of the part needs of a ph_table. */
#pragma once

#include "describe.h"
#include "lookup.h"
#include "pubhouse/clickhouse/client.h"

struct table *client_table(const ph_table *handle);
const struct flags_refusal *client_flags_refusal(const ph_table *handle);
const struct lookup_facts *client_last_lookup(const ph_table *handle);
