/* A service account's key signs its own tokens (AIP-4111), so no server is asked. */
#include "flow.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>

static void add_base64url(ph_buf *out, ph_str bytes)
{
    char *text = ph_buf_reserve(out, (bytes.size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)bytes.data, (int)bytes.size);
    for (; *text && *text != '='; text++, out->size++)
        if (*text == '+' || *text == '/')
            *text = *text == '+' ? '-' : '_';
}

/* Takes over `object`. */
static void add_part(ph_buf *jwt, json_t *object)
{
    char *text = ph_must(json_dumps(ph_must(object), JSON_COMPACT));
    add_base64url(jwt, ph_str_of(text));
    free(text);
    json_decref(object);
}

static bool add_signature(ph_buf *jwt, EVP_PKEY *key)
{
    size_t size = (size_t)EVP_PKEY_size(key);
    char *signature = ph_alloc(size);
    EVP_MD_CTX *signer = ph_must(EVP_MD_CTX_new());
    bool good =
        EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(signer, (uint8_t *)signature, &size, (uint8_t *)jwt->data, jwt->size) == 1;
    if (good) {
        ph_buf_add_byte(jwt, '.');
        add_base64url(jwt, (ph_str){signature, size});
    }
    ERR_clear_error(); /* what is left in the queue would be blamed on a TLS connection */
    EVP_MD_CTX_free(signer);
    free(signature);
    return good;
}

static json_t *claims(const ph_step *step)
{
    const char *email = ph_field_text(step->fields, "client_email");
    json_int_t now = ph_wall_now() / PH_SECOND;
    /* Every API takes its own name as the audience, so that is preferred to a scope. */
    bool direct = strcmp(step->scope, PH_SCOPE_PUBSUB) == 0;
    return json_pack("{ss ss ss sI sI}", "iss", email, "sub", email, direct ? "aud" : "scope",
                     direct ? "https://pubsub.googleapis.com/" : step->scope, "iat", now, "exp",
                     now + PH_TYPED_SECONDS);
}

static bool sign_token(const ph_step *step, ph_typed *token, ph_error *error)
{
    ph_buf jwt = {0};
    add_part(&jwt, json_pack("{ss ss ss*}", "alg", "RS256", "typ", "JWT", "kid",
                             ph_field_text(step->fields, "private_key_id")));
    ph_buf_add_byte(&jwt, '.');
    add_part(&jwt, claims(step));
    if (!add_signature(&jwt, step->key)) {
        ph_buf_done(&jwt);
        return ph_fail(error, "private_key cannot sign a token");
    }
    *token = (ph_typed){ph_buf_text(&jwt), PH_TYPED_SECONDS * PH_SECOND};
    return true;
}

static const ph_step_kind self_signing = {.make = sign_token};

static EVP_PKEY *parse_key(const char *pem)
{
    BIO *input = ph_must(BIO_new_mem_buf(pem, -1));
    char passphrase[] = ""; /* given none, OpenSSL would ask the terminal */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, passphrase);
    ERR_clear_error();
    BIO_free(input);
    return key;
}

bool ph_add_service_account(ph_flow *flow, const json_t *fields, const char *scope, ph_error *error)
{
    if (!ph_require_text(fields, "client_email", error) ||
        !ph_require_text(fields, "private_key", error))
        return false;
    ph_step *step = ph_flow_add(flow, &self_signing, fields, scope, NULL);
    const char *pem = ph_field_text(fields, "private_key");
    if (strstr(pem, "-----BEGIN") && !strchr(pem, '\n'))
        return ph_fail(error, "private_key has lost its line ends; copy the file as it was issued");
    step->key = parse_key(pem);
    if (!step->key || EVP_PKEY_base_id(step->key) != EVP_PKEY_RSA)
        return ph_fail(error, "private_key is not an unencrypted RSA key in PEM form");
    ph_buf_printf(&flow->identity, "service account %s", ph_field_text(fields, "client_email"));
    return true;
}
