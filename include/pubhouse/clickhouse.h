/* ClickHouse over HTTP(S): describing tables, inserting rows and reading dead letters back.
 * Every request is one attempt; whether to try again is the caller's. The table `rules` in
 * src/clickhouse/reply.c gives each of the server's errors its outcome. */
#pragma once

#include "pubhouse/clickhouse/changes.h"
#include "pubhouse/clickhouse/client.h"
#include "pubhouse/clickhouse/dead_letter_table.h"
#include "pubhouse/clickhouse/preview.h"
#include "pubhouse/clickhouse/review.h"
