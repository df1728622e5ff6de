/* What the pipeline asks of a place that stores messages, and what it hears back. Data only. */
#pragma once

#include "pubhouse/convert.h"
#include "pubhouse/sql/statements.h"

/* How often descriptions have shown each kind of change that can harm an INSERT, in the table or
 * in a view or table that its rows pass through. An INSERT is safe if no count has grown between
 * the description that it relied on and a look that began after it had ended. */
typedef struct {
    unsigned replacements; /* one was made anew, or none keeps rows: they may have missed it */
    unsigned token_losses; /* shards may have dropped rows for their token */
    unsigned value_losses; /* a column was renamed, or narrowed on a shard alone */
} ph_table_changes;

typedef struct {
    ph_schema schema;
    ph_column_limits limits;
    ph_table_changes changes;
    ph_defaults_style defaults; /* the best that the server allows for this table */
    bool deduplicates;          /* an INSERT that is repeated under its token is stored once */
    bool has_views;             /* materialized views read it, or may as far as the user can see */
    bool has_known_views;       /* some are certain to */
    bool views_deduplicate;     /* so do all the tables that those write to */
    /* A batch that has lost rows may keep its token, since each table gets it as one block. */
    bool token_covers_part;
    bool has_shards;
    unsigned shard_count; /* 0 if that is not known */
    /* It has views, shards, a quorum or several servers. A failed INSERT can then leave a row where
     * a lookup finds it, though a view or a replica lacks it. */
    bool fans_out;
    /* One that is left may still commit an INSERT after a lookup on the next has found nothing. */
    bool has_several_servers;
    /* A view that fails leaves no row anywhere, as with a Null table that has one view. */
    bool view_failure_is_clean;
    char time_zone[64]; /* the server's */
    unsigned version;   /* the oldest server's, as 2607 for 26.7 */
} ph_table_info;

static inline ph_table_info ph_table_info_copy(const ph_table_info *info)
{
    ph_table_info copy = *info;
    copy.schema = ph_schema_copy(&info->schema);
    copy.limits.names_in_views = (ph_buf){0};
    ph_buf_add_str(&copy.limits.names_in_views, ph_buf_str(&info->limits.names_in_views));
    return copy;
}

static inline void ph_table_info_done(ph_table_info *info)
{
    ph_schema_done(&info->schema);
    ph_buf_done(&info->limits.names_in_views);
}

/* The tables whose names match a pattern. Each list has its names one after another, terminated. */
typedef struct {
    ph_buf tables;
    ph_buf of_views; /* views, and the tables that views write to, whether those exist or not */
} ph_table_list;

static inline void ph_table_list_done(ph_table_list *list)
{
    ph_buf_done(&list->tables);
    ph_buf_done(&list->of_views);
}

typedef enum {
    PH_DONE,
    PH_TRY_AGAIN,     /* at once: the request has been adjusted */
    PH_TRY_LATER,     /* no fault of the rows */
    PH_TIMED_OUT,     /* the server had the request, and did not finish it in time */
    PH_TABLE_CHANGED, /* the header or the column list no longer fits */
    PH_TOO_BIG,       /* fewer rows might pass */
    PH_ROWS_REJECTED,
    PH_VIEW_REJECTED, /* a materialized view threw on the rows */
    PH_INCOMPLETE,    /* the table may have the rows, but a view or a column may lack them */
} ph_outcome_kind;

/* A server need not know a token that was stored as another kind. They are bits. */
typedef enum {
    PH_TOKEN_BEFORE_26_7 = 1,
    PH_TOKEN_SINCE_26_7 = 2,
    PH_TOKEN_OF_VIEWS_BEFORE_25_8 = 4,
} ph_token_kind;

typedef struct {
    ph_outcome_kind kind;
    bool maybe_stored;   /* in whole or in part, although it failed */
    bool in_view;        /* it was a materialized view that failed */
    bool in_shard;       /* it was a shard of a Distributed table; other shards may have theirs */
    bool in_dictionary;  /* it may be a dictionary that failed, and would for any row */
    bool unlisted;       /* `kind` is a guess: the error is not one that we know */
    bool needs_operator; /* waiting alone will not fix it */
    bool is_withheld;    /* from a table that could lose values, so the rows may still fit it */
    bool is_missing;     /* the table or its database */
    bool blames_table;   /* it lasts, and is no outage: another table or column might pass */
    bool fails_over;     /* another server is about to take over, or has */
    ph_token_kind token_kind; /* of the server that an INSERT went to; else 0 */
    size_t row;               /* the row that the server blames, counted from 1; else 0 */
    /* Not 0 if the server can be asked which rows violate the constraint that has failed. */
    uint64_t constraint;
    uint64_t
        server; /* tells apart those of a list, or behind one URL; 0 if the answer names none */
    int code;   /* the server's, or 0 */
    const char *advice; /* what a person can do about it, or NULL; it lasts as the table does */
    ph_error error;
} ph_outcome;

/* The server itself has answered with an error that no wait will end. Any other failure says
 * nothing about its request: no server has answered, or a busy one. */
static inline bool ph_outcome_is_lasting(const ph_outcome *outcome)
{
    return outcome->code && outcome->needs_operator && !outcome->fails_over;
}

typedef void ph_outcome_fn(void *context, const ph_outcome *outcome);
/* `info` is NULL unless the outcome is PH_DONE. PH_TRY_AGAIN says that a view has just been
 * dropped, and that the description waits a few seconds to see whether it is made anew. */
typedef void ph_described_fn(void *context, const ph_table_info *info, const ph_outcome *outcome);

/* `list` is NULL unless the outcome is PH_DONE. */
typedef void ph_listed_fn(void *context, const ph_table_list *list, const ph_outcome *outcome);

/* What these point to must last until the answer comes. */

typedef struct {
    const ph_row_layout *layout;
    const ph_str *rows;   /* which all omit the same columns */
    size_t count;         /* 0 is a probe, which stores nothing */
    const char *token;    /* unique to these rows, and the same at every try; NULL for a probe */
    const char *query_id; /* it is refused while another request with this id runs; or NULL */
} ph_insert;

/* Which of these records does the table hold already? */
typedef struct {
    const ph_message *const *messages; /* one may occur for several of its records */
    const uint32_t *record_numbers;    /* matched with `_record_index`; NULL: by message alone */
    size_t count;
    /* For dead letters: only those count whose stack_trace ends so. Others may share the table. */
    const char *last_line;
    bool *found;          /* all false on entry */
    const char *query_id; /* the answer is PH_TRY_LATER while an INSERT with this id runs */
} ph_lookup;

/* Which rows of a failed INSERT violate the same constraint? It stores nothing. The answer is
 * PH_ROWS_REJECTED, with the error that those rows would get, if any do. */
typedef struct {
    ph_insert insert;
    const ph_outcome *failure; /* which has a `constraint` */
    bool *violates;            /* all false on entry */
} ph_search;
