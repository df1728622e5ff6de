/* What the log says of dead letters: their causes, and that most messages become one. */
#pragma once

#include "inflight/message.h"

struct dead_letter_log;

/* It borrows both. `table` is the one that the warning about most messages names. */
struct dead_letter_log *dead_letter_log_new(const struct context *context, const char *table);
void dead_letter_log_free(struct dead_letter_log *log);

/* Both are for a message whose failures have been concluded. */
void dead_letter_log_add(struct dead_letter_log *log, const struct message *message);
void dead_letter_log_stuck(struct dead_letter_log *log, const struct message *message);
ph_ms dead_letter_log_step(struct dead_letter_log *log);
