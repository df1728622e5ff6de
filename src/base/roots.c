#include "roots.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

void roots_init(struct roots *roots)
{
    const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);
    *roots = (struct roots){
        .file = variable_or("SSL_CERT_FILE", curl->cainfo),
        .folder = variable_or("SSL_CERT_DIR", curl->capath),
    };
}

void roots_done(struct roots *roots)
{
    X509_STORE_free(roots->store);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* A certificate of the folder is read when a connection first needs it. */
static X509_STORE *read_store(const struct roots *roots)
{
    X509_STORE *store = ph_must(X509_STORE_new());
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN); /* as libcurl does */
    if ((!roots->file || X509_STORE_load_file(store, roots->file)) &&
        (!roots->folder || X509_STORE_load_path(store, roots->folder)))
        return store;
    ERR_clear_error();
    X509_STORE_free(store);
    return NULL;
}

bool roots_apply(struct roots *roots, SSL_CTX *tls, ph_error *error)
{
    struct stat file = {0};
    bool is_gone = roots->file && stat(roots->file, &file) != 0;
    if (!roots->store || is_gone || !is_unchanged(&file, &roots->read)) {
        X509_STORE_free(roots->store);
        roots->store = read_store(roots);
        roots->read = file;
    }
    if (roots->store && SSL_CTX_set1_verify_cert_store(tls, roots->store))
        return true;
    return ph_fail(error, "cannot read the root certificates in %s",
                   roots->file ? roots->file : roots->folder);
}
