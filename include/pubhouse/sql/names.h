/* A list of names in a buffer, which has each of them once, terminated. */
#pragma once

#include "pubhouse/base.h"

bool ph_names_have(const ph_buf *names, const char *name);
void ph_names_add(ph_buf *names, const char *name);
