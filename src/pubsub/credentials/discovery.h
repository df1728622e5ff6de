/* Finds the credentials in the places and the order that Google's clients use, and reads them. */
#pragma once

#include "flow.h"

/* `configured_path` may be NULL. */
struct auth_flow *discovery_find(const char *configured_path, ph_error *error);
/* `origin` is what named the file, for errors. */
struct auth_flow *discovery_load(const char *path, const char *origin, ph_error *error);
