/* The log: one line an event on stderr:
 *
 *     ph_info("table changed", PH_TEXT("column", name), PH_INT("rows", 12));
 *
 * The message is a constant phrase. All that varies goes in fields, which are escaped and cut.
 * A text that may quote a value from a message goes through PH_ERROR(), PH_CAUSE() or
 * ph_error_for_log(). */
#pragma once

#include "pubhouse/base/clock.h"
#include "pubhouse/base/error.h"

typedef enum {
    PH_LOG_DEBUG,
    PH_LOG_INFO,
    PH_LOG_WARN,
    PH_LOG_ERROR,
} ph_log_level;

typedef enum {
    PH_LOG_TEXT,
    PH_LOG_JSON,
} ph_log_format;

typedef struct {
    const char *name;
    enum {
        PH_FIELD_TEXT,
        PH_FIELD_INT,
        PH_FIELD_REAL,
        PH_FIELD_KIND,
    } kind;
    const char *cause; /* what stands for the text when repeats are counted; NULL: itself */
    union {
        ph_str text;
        int64_t integer;
        double real;
    };
} ph_field;

#define PH_BYTES(key, value) ((ph_field){.name = (key), .kind = PH_FIELD_TEXT, .text = (value)})
#define PH_TEXT(key, value) PH_BYTES(key, ph_str_of(value))
#define PH_INT(key, value)                                                                         \
    ((ph_field){.name = (key), .kind = PH_FIELD_INT, .integer = (int64_t)(value)})
#define PH_REAL(key, value) ((ph_field){.name = (key), .kind = PH_FIELD_REAL, .real = (value)})
#define PH_NO_FIELD ((ph_field){.name = NULL})
/* Without a value it is PH_NO_FIELD, so put it last. */
#define PH_TEXT_IF_ANY(key, value) ((value) ? PH_TEXT(key, value) : PH_NO_FIELD)
#define PH_MESSAGE_ID(id)                                                                          \
    ((ph_field){.name = "message-id", .kind = PH_FIELD_TEXT, .cause = "", .text = (id)})
/* These are the field `error`: the whole text if the log shows values, and else the summary. */
#define PH_CAUSE(whole, summary) ph_cause_field(whole, summary)
#define PH_ERROR(error) PH_CAUSE((error)->text, ph_error_summary(error))
ph_field ph_cause_field(const char *whole, const char *summary);
/* Chooses likewise, for what the log shares with the probes and with systemd. */
const char *ph_error_for_log(const ph_error *error);

#define ph_debug(...) ph_log(PH_LOG_DEBUG, __VA_ARGS__, PH_NO_FIELD)
#define ph_info(...) ph_log(PH_LOG_INFO, __VA_ARGS__, PH_NO_FIELD)
#define ph_warn(...) ph_log(PH_LOG_WARN, __VA_ARGS__, PH_NO_FIELD)
#define ph_alert(...) ph_log(PH_LOG_ERROR, __VA_ARGS__, PH_NO_FIELD)
/* For what can recur at any rate. For a minute, further lines of the same kind are only counted;
 * the last of them is then logged with `repeated=N`. The kind is the message and its texts, less
 * message ids, values and quantities such as "12 ms". Beyond PH_MAX_LOG_KINDS kinds of one message
 * and pipeline at a time, the rest count as one. */
#define ph_warn_counted(...) ph_log_counted(PH_LOG_WARN, __VA_ARGS__, PH_NO_FIELD)
#define ph_alert_counted(...) ph_log_counted(PH_LOG_ERROR, __VA_ARGS__, PH_NO_FIELD)
#define PH_MAX_LOG_KINDS 200
/* For a warning that is costly to make, and whose kind is known as a hash. This counts a repeat. If
 * it was none, log the line with PH_OF_KIND(kind), which is not shown, as its first field. */
bool ph_warning_repeats(const char *message, uint64_t kind);
#define PH_OF_KIND(hash) ((ph_field){.name = "", .kind = PH_FIELD_KIND, .integer = (int64_t)(hash)})

void ph_log_configure(ph_log_level level, ph_log_format format);
/* From now on each line has the field `pipeline`, unless `name` is NULL. It is borrowed. Returns
 * the one before. */
const char *ph_log_set_pipeline(const char *name);
/* Until this says otherwise, the log shows no value from a message. */
void ph_log_show_values(bool shows);
/* Sends lines to `sink` in place of stderr; NULL goes back. */
void ph_log_divert(void (*sink)(ph_log_level level, ph_str line));
void ph_log(ph_log_level level, const char *message, ...); /* fields, then PH_NO_FIELD */
void ph_log_counted(ph_log_level level, const char *message, ...);
/* Logs whatever the configured level is. */
void ph_log_always(const char *message, const ph_field *fields, size_t count);
/* From now on, lines are dropped and counted if the reader of stderr falls far behind. Without
 * this, logging waits for the reader. */
void ph_log_never_block(void);
uint64_t ph_log_dropped(void);
/* Logs the count of dropped lines, and those of repeats whose minute is over at `now`. PH_NEVER:
 * all of them. */
void ph_log_flush_counts(ph_ms now);
