/* The page /status. This module also reads it, for status_query.h. */
#pragma once

#include "pubhouse/pipeline/status.h"

void status_write(const ph_statuses *statuses, ph_buf *out); /* as JSON */
