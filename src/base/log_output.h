/* Writes the log's lines to stderr. */
#pragma once

#include "pubhouse/base.h"

/* False if the line was dropped, which happens only after ph_log_never_block(). */
bool log_output_write(ph_str line);
