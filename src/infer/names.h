/* What a member's name says about its values, and which names ClickHouse can have. */
#pragma once

#include "pubhouse/base/text.h"

/* The last words of names whose values are few, with those that best begin a sorting key first. */
#define KEY_WORDS "tenant service event type kind metric sensor device host source category"

/* `words` is a list in lower case, with spaces between. A name's words end at a change to a
 * capital and at anything that is no letter: `requestURL_v2` has request, url and v. */
bool name_has_word(ph_str name, const char *words);
bool name_ends_with_word(ph_str name, const char *words);
/* The place in the list, from 1, of the name's last word; 0 if it is not there. */
size_t name_rank(ph_str name, const char *words);

/* Whether it looks like something that a programmer wrote, and not like data: an id, a date. */
bool name_is_identifier(ph_str name);
bool name_suits_column(ph_str name);
bool name_suits_element(ph_str name); /* of a Tuple */
/* Whether what follows a dot is what the server calls a part of most columns: `null`, `size0`. */
bool name_is_usual_part(ph_str name);
