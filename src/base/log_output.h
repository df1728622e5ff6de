/* Writes the log's lines to stderr. */
#pragma once

#include "pubhouse/base/bytes.h"

void log_output_never_block(void);
/* False if the line was dropped, which happens only after that. */
bool log_output_write(ph_str line);
