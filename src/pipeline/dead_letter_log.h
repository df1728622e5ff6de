/* What the log says of dead letters: the causes of each, and a warning with the commonest reason
 * when most messages become one. */
#pragma once

#include "common/context.h"
#include "inflight/message.h"

struct dead_letter_log;

/* The warning names `table`. */
struct dead_letter_log *dead_letter_log_new(const struct context *context, const char *table);
void dead_letter_log_free(struct dead_letter_log *log);

/* For a message whose failures have been concluded. */
void dead_letter_log_add(struct dead_letter_log *log, const struct message *message);
ph_ms dead_letter_log_step(struct dead_letter_log *log);
