/* The system's root certificates, which all connections share. Reading them takes tens of
 * milliseconds and most of a MiB, so that is done again only when their file has changed. */
#pragma once

#include "pubhouse/base.h"

#include <openssl/types.h>
#include <sys/stat.h>

struct roots {
    const char *file, *folder; /* either may be NULL */
    X509_STORE *store;         /* NULL until a connection needs it */
    struct stat read;          /* the file, as it was then */
};

/* They are where libcurl would look, unless SSL_CERT_FILE or SSL_CERT_DIR is set. */
void roots_init(struct roots *roots);
void roots_done(struct roots *roots);
/* Has `tls` verify its peer by them. */
PH_MUST_CHECK bool roots_apply(struct roots *roots, SSL_CTX *tls, ph_error *error);
