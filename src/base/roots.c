#include "pubhouse/base/roots.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

static struct {
    X509_STORE *store; /* NULL until a connection needs it */
    struct stat read;  /* the file, as it was then */
} roots;

static const char *roots_file(void)
{
    const char *file = ph_getenv("SSL_CERT_FILE");
    return file ? file : curl_version_info(CURLVERSION_NOW)->cainfo;
}

const char *ph_roots_folder(void)
{
    const char *folder = ph_getenv("SSL_CERT_DIR");
    return folder ? folder : curl_version_info(CURLVERSION_NOW)->capath;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* A certificate of the folder is read when a connection first needs it. */
static X509_STORE *read_store(const char *file, const char *folder)
{
    X509_STORE *store = ph_must(X509_STORE_new());
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN); /* as libcurl does */
    if ((!file || X509_STORE_load_file(store, file)) &&
        (!folder || X509_STORE_load_path(store, folder)))
        return store;
    ERR_clear_error();
    X509_STORE_free(store);
    return NULL;
}

bool ph_roots_apply(SSL_CTX *tls, ph_error *error)
{
    const char *file = roots_file();
    const char *folder = ph_roots_folder();
    struct stat now = {0};
    bool is_gone = file && stat(file, &now) != 0;
    if (!roots.store || is_gone || !is_unchanged(&now, &roots.read)) {
        X509_STORE_free(roots.store);
        roots.store = read_store(file, folder);
        roots.read = now;
    }
    if (roots.store && SSL_CTX_set1_verify_cert_store(tls, roots.store))
        return true;
    return ph_fail(error, "cannot read the root certificates in %s", file ? file : folder);
}
