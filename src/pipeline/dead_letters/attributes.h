/* Which of a message's attributes its dead letter keeps. */
#pragma once

#include "pubhouse/pipeline.h"
#include "pubhouse/pipeline/dead_letter.h"

struct targets;

/* Both borrow from the message. */
ph_kept_attributes attributes_keep_all(const ph_message *message);
/* Those that the settings read. Others may be secrets, which nobody has asked to store. */
ph_kept_attributes attributes_keep_read(const ph_message *message, const ph_record_rules *rules,
                                        const struct targets *targets);
