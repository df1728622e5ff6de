/* What `check` says of a pipeline. Where there are several tables, remarks that differ only in
 * their table's name are made once, with the tables that they hold for. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/ports/finding.h"

/* Its texts last for the call that it is given to. Those after `subject` may be NULL. */
typedef struct {
    const char *label;   /* "using", "ok", "warning" and the like */
    const char *subject; /* "table NAME" lets it be grouped */
    const char *text;
    const char *fix;
    const char *fix_for_others; /* how to make it that of the group's other tables */
    const char *block;          /* lines that follow, ready to print */
} ph_remark;

ph_remark ph_remark_of(const ph_finding *finding);

typedef struct ph_digest ph_digest;

PH_ALLOCATES ph_digest *ph_digest_new(const ph_config *config, void (*print)(const ph_remark *));
void ph_digest_free(ph_digest *digest); /* after a flush */

/* Whether it holds remarks until the next flush. Otherwise it prints each as it comes. */
bool ph_digest_groups(const ph_digest *digest);
void ph_digest_add(ph_digest *digest, const ph_remark *remark);
ph_reporter ph_digest_reporter(ph_digest *digest); /* whose context is the digest */
void ph_digest_flush(ph_digest *digest);
