/* The source of `replay`: clickHouseDeadLetterTable, which must be set. Its failed messages stay in
 * that table, and its service stops by itself at the end of it.
 *
 *     reader --> ledger --> pipeline --> ledger --> deleter */
#pragma once

#include "pubhouse/service/replay.h"
#include "pubhouse/service/source.h"

/* Both must outlive it. It fills `report`, which is all zero; free its `failing` afterwards. */
ph_message_source *ph_dead_letter_source_new(const ph_replay_options *options,
                                             ph_replay_report *report);
