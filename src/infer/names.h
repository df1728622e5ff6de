/* What a field's name says about its values, and which names ClickHouse can have. */
#pragma once

#include "pubhouse/base.h"

/* `words` is a list in lower case, with spaces between. A name's words end at a change to a
 * capital and at anything that is no letter: `requestURL_v2` has request, url and v. */
bool ph_name_has(ph_str name, const char *words);
bool ph_name_ends_with(ph_str name, const char *words);
/* The place in the list, from 1, of the name's last word; 0 if it is not there. */
size_t ph_name_rank(ph_str name, const char *words);

/* Whether it looks like something that a programmer wrote, and not like data: an id, a date. */
bool ph_is_identifier(ph_str name);
bool ph_can_name_column(ph_str name);
bool ph_can_name_element(ph_str name); /* of a Tuple */
