/* The allocator's settings for a process that has a budget. */
#pragma once

#include <stddef.h>

/* A batch frees as much as the next one takes, so the heap keeps what is freed. Large blocks stay
 * out of it, where their holes would add up. Its free pages are returned only when new blocks
 * would not fit beside them in `budget`. */
void ph_heap_tune(size_t budget);
