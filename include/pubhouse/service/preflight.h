/* The checks before any message is taken. Each is a list of steps, which one machine runs. It waits
 * for a server that is waking, and reports what it finds: a finding of PH_LOG_INFO says what is in
 * order. */
#pragma once

#include "pubhouse/records/message_schema.h"
#include "pubhouse/service/clients.h"
#include "pubhouse/service/task.h"

typedef struct ph_preflight ph_preflight;

/* Those about tables need ClickHouse to be open, and the others Pub/Sub. None sends anything before
 * its first step. */

/* These three are a service's, and end at the first table that has an error. */

/* It opens Pub/Sub itself. The subscription is left to the subscriber that will read it. */
ph_preflight *ph_preflight_run(ph_clients *clients, ph_reporter reporter);
/* The same, but it opens Pub/Sub only for a dead-letter topic. */
ph_preflight *ph_preflight_load(ph_clients *clients, ph_reporter reporter);
ph_preflight *ph_preflight_replay(ph_clients *clients, ph_reporter reporter, bool deletes);

/* For a table that is opened while a pipeline runs. It makes each request once. */
ph_preflight *ph_preflight_open(ph_clients *clients, const ph_destination *destination,
                                bool creates, ph_reporter reporter);

/* Only describes the table, so that ph_table_info_of() has its columns. */
ph_preflight *ph_preflight_describe(ph_clients *clients, const ph_destination *destination,
                                    ph_reporter reporter);

typedef void ph_columns_fn(void *context, const char *subject, const ph_schema *schema,
                           const ph_row_layout *layout);

/* The next four are for `check`, and go on after an error where that can show more. */

/* `show_columns` is told how each table is filled, with the reporter's context. The tables that a
 * name with placeholders stands for are checked too, and kept by the clients. Since a pipeline
 * starts without them, their own faults are warnings. */
ph_preflight *ph_preflight_tables(ph_clients *clients, ph_reporter reporter,
                                  ph_columns_fn *show_columns);
/* Pulls, and nacks what comes: one message at most. */
ph_preflight *ph_preflight_subscription(ph_clients *clients, ph_reporter reporter);
ph_preflight *ph_preflight_topic(ph_clients *clients, ph_reporter reporter);
/* Compares the schema of the subscription's topic with the settings. If messages will be read by
 * that schema, and it can be had, it is put in `*schema` for the caller to free. */
ph_preflight *ph_preflight_topic_schema(ph_clients *clients, ph_reporter reporter,
                                        ph_message_schema **schema);

ph_task ph_preflight_task(ph_preflight *preflight);
/* It has ended, and found no error. */
bool ph_preflight_has_passed(const ph_preflight *preflight);
/* The first error, with its fix. If it was no outage, it `blames_table`. */
const ph_outcome *ph_preflight_failure(const ph_preflight *preflight);
/* At any time, but before its clients. Takes NULL. */
void ph_preflight_free(ph_preflight *preflight);

/* Reports what is valid in the settings, but unlikely to do what was meant. */
void ph_review_settings(const ph_config *config, ph_reporter reporter);
