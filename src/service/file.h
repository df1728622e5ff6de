/* The bytes of a file or a pipe, a piece at a time, and unpacked if they are compressed. */
#pragma once

#include "pubhouse/records/compression.h"

#include <sys/stat.h>

struct file;

/* `path` is NULL for the standard input. With a `max_window` of 0, nothing is unpacked. It does not
 * wait for the writer of a FIFO. NULL, with errno, if the file cannot be read. */
struct file *file_open(const char *path, size_t max_window);
void file_close(struct file *file); /* takes NULL */

/* Whether the next read need not wait, which this does until `time` at most. */
bool file_is_ready_by(const struct file *file, ph_ms time);
/* Adds a few hundred KiB at most to `out`, and perhaps nothing. That is good also if it fails. */
PH_MUST_CHECK bool file_read(struct file *file, ph_buf *out, ph_error *error);
bool file_has_ended(const struct file *file);

/* Damage to a compressed stream can give wrong bytes long before it shows. So a file that is no
 * pipe can be read once as a trial. After a restart, it fails where a damaged stream begins. */
bool file_needs_trial(const struct file *file);
void file_restart(struct file *file);

int file_descriptor(const struct file *file);
/* As it was when it was opened; NULL unless it is a regular file. */
const struct stat *file_status(const struct file *file);
uint64_t file_offset(const struct file *file); /* how many of its own bytes have been used */
size_t file_memory(const struct file *file);
