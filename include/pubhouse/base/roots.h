/* The system's root certificates, which all connections of the process share. Reading them takes
 * tens of milliseconds and most of a MiB, so that is done again only when their file has changed.
 * They are where libcurl would look, unless SSL_CERT_FILE or SSL_CERT_DIR is set. */
#pragma once

#include "pubhouse/base.h"

#include <openssl/types.h>

/* Has `tls` verify its peer by them. */
PH_MUST_CHECK bool ph_roots_apply(SSL_CTX *tls, ph_error *error);
const char *ph_roots_folder(void); /* NULL if there is none */
