/* The tables that createTable makes, each as all that follows the name in CREATE TABLE. */
#pragma once

#include "pubhouse/config.h"

/* Each is NULL if that table is never created. Else the caller frees it. */
char *definition_of_target(const ph_config *config, const ph_target *target);
char *definition_of_dead_letters(const ph_config *config);
