/* The steps that are about ClickHouse. Each list ends with a step that is all zero. */
#pragma once

#include "step.h"

/* For a table. It is described first: */
extern const struct step steps_to_describe[];              /* unless there has been an error */
extern const struct step steps_to_describe_all_the_same[]; /* unless the server is out of reach */
/* Makes its converter. */
extern const struct step steps_to_compile[];
/* Tries an INSERT without rows and a lookup, and warns of what can lose rows. */
extern const struct step steps_to_try_writing[];
/* Says how it is, and what can repeat rows. Those are choices rather than faults, so only `check`
 * speaks of them. */
extern const struct step steps_to_show_table[];
/* Warns if the grant is missing that tells a rename from other ALTERs. One table will do. */
extern const struct step steps_to_review_mutations[];
/* What `replay --delete` needs of the dead-letter table. */
extern const struct step steps_to_try_deleting[];

/* Once all targets are described: each entry of the top-level `columns` must fit some table. */
extern const struct step steps_to_match_shared_columns[];

/* Whether deduplicateMessages can find the rows of a table that has been described. */
bool table_has_identity(const ph_table *table);
