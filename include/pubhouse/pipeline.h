/* Every decision between receiving a message and acknowledging it: converting, batching, retrying,
 * leasing and dead-lettering. It does no I/O and reads no clock but through its ports, so a test
 * can run hours of failures in milliseconds. */
#pragma once

#include "pubhouse/pipeline/dead_letter.h"
#include "pubhouse/pipeline/settings.h"
#include "pubhouse/pipeline/stats.h"

typedef struct ph_pipeline ph_pipeline;

ph_pipeline *ph_pipeline_new(const ph_pipeline_settings *settings, ph_error *error);
/* No answer may come after this. Takes NULL. */
void ph_pipeline_free(ph_pipeline *pipeline);

/* Copies the message. */
void ph_pipeline_receive(ph_pipeline *pipeline, const ph_delivery *delivery);
/* Whether it has converted all that it can, and a table is up. For a source that may wait. */
bool ph_pipeline_wants_more(const ph_pipeline *pipeline);
/* Does what is due. Call it after any event or answer, and at the time that it returns. */
ph_ms ph_pipeline_step(ph_pipeline *pipeline);
void ph_pipeline_refresh_schemas(ph_pipeline *pipeline);
void ph_pipeline_stats(ph_pipeline *pipeline, ph_stats *stats);

/* ---- For a source that has streams and leases ---- */

/* Returns the flow-control window to open a stream with, or zero if it has to stay closed for now.
 * The subscriber needs `buffer_room` bytes of the budget to stay free. */
ph_window ph_pipeline_open_stream(ph_pipeline *pipeline, unsigned stream, size_t buffer_room);
/* It has ended, and will deliver nothing more. */
void ph_pipeline_close_stream(ph_pipeline *pipeline, unsigned stream);
void ph_pipeline_set_properties(ph_pipeline *pipeline, ph_properties properties);
/* What an exactly-once subscription has made of an ack. Each of its acks needs this call. */
void ph_pipeline_ack_answered(ph_pipeline *pipeline, ph_str ack_id, bool accepted);

/* ---- Stopping ---- */

/* A stop goes through these stages. The caller decides how long each may take, and may end after
 * any of them. */
typedef enum {
    /* Stops pulling, and writes everything without waiting for batches to fill. */
    PH_STOP_DRAIN = 1,
    /* Writes no more rows. A message whose row a table may have and a view may lack becomes a dead
     * letter, if deduplicateMessages would skip that row the next time. */
    PH_STOP_GIVE_UP,
    /* Writes nothing more, and nacks what is held. */
    PH_STOP_NACK,
} ph_stop_stage;

/* It never goes back to an earlier stage. */
void ph_pipeline_stop(ph_pipeline *pipeline, ph_stop_stage stage);
/* Whether the stage that it is in has nothing left to do. */
bool ph_pipeline_has_stopped(const ph_pipeline *pipeline);
/* Some are on their way, and no request for them is failing. */
bool ph_pipeline_is_writing_dead_letters(const ph_pipeline *pipeline);
