/* Finds the bytes that are special inside a string: quotes, backslashes, controls, and all that is
 * not ASCII. This is the scanner's only vector code. */
#pragma once

#include "pubhouse/base.h"

#define PH_BLOCK_SIZE ((size_t)64)

/* Sets bit `i` of `special[n]` if byte `i` of block `n` is such a byte, and clears it if not. */
typedef void ph_special_finder(const char *text, size_t block_count, uint64_t *special);

/* Those that this processor can run, ended by NULL. The first is the fastest and the last is
 * portable. */
ph_special_finder *const *ph_special_finders(void);
