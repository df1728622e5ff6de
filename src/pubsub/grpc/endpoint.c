#include "endpoint.h"

#include <ctype.h>
#include <openssl/err.h>
#include <stdlib.h>

#define EMULATOR_VARIABLE "PUBSUB_EMULATOR_HOST"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* People write the emulator's address as a URL too, and env files leave white space. */
static ph_str bare_address(const char *text)
{
    text += strspn(text, " \t");
    if (ph_starts_with_any_case(text, "http://"))
        text += strlen("http://");
    size_t size = strlen(text);
    while (size && (text[size - 1] == '/' || isspace((uint8_t)text[size - 1])))
        size--;
    return (ph_str){text, size};
}

static bool set_address(struct grpc_endpoint *endpoint, const char *text, ph_error *error)
{
    ph_str address = bare_address(text);
    const char *colon = memrchr(address.data, ':', address.size);
    char *end = NULL;
    long port = colon ? strtol(colon + 1, &end, 10) : 0;
    ph_str host = {address.data, colon ? (size_t)(colon - address.data) : 0};
    if (host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        host = (ph_str){host.data + 1, host.size - 2};
    endpoint->host = ph_str_copy(host);
    if (host.size == 0 || strpbrk(endpoint->host, "/@?#[] ") || port < 1 || port > UINT16_MAX ||
        end != address.data + address.size)
        return ph_fail(error, "%s must be HOST:PORT", endpoint->setting);
    /* gcloud prints the emulator's IPv6 address without brackets. */
    bool ipv6 = strchr(endpoint->host, ':') != NULL;
    endpoint->authority = ph_format(ipv6 ? "[%s]:%ld" : "%s:%ld", endpoint->host, port);
    return true;
}

/* The variables that libcurl reads for an https URL; it applies no_proxy by itself. */
static const char *https_proxy(void)
{
    static const char *const names[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
    for (size_t i = 0; i < PH_COUNT(names); i++)
        if (variable(names[i]))
            return variable(names[i]);
    return "";
}

static bool set_up_tls(struct grpc_endpoint *endpoint, const char *ca_file, ph_error *error)
{
    static const uint8_t protocols[] = {2, 'h', '2'};
    SSL_CTX *tls = endpoint->tls = ph_must(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_alpn_protos(tls, protocols, sizeof protocols);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    /* As with libcurl, the file may hold an intermediate certificate in place of its root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* Many records to a system call, in place of two calls to a record. */
    SSL_CTX_set_read_ahead(tls, 1);
    SSL_CTX_set_default_read_buffer_len(tls, 64 * PH_KIB);

    ERR_clear_error();
    if (ca_file ? SSL_CTX_load_verify_locations(tls, ca_file, NULL)
                : SSL_CTX_set_default_verify_paths(tls))
        return true;
    unsigned long cause = ERR_peek_error();
    return ph_fail(error, "cannot load certificates from %s: %s; check pubsubCaFile",
                   ca_file ? ca_file : "the system's store",
                   ERR_GET_LIB(cause) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(cause))
                                                     : "it holds none in PEM form");
}

bool grpc_endpoint_init(struct grpc_endpoint *endpoint, const char *address, const char *ca_file,
                        ph_error *error)
{
    const char *emulator = variable(EMULATOR_VARIABLE);
    if (emulator) {
        *endpoint = (struct grpc_endpoint){.setting = EMULATOR_VARIABLE, .proxy = ""};
        return set_address(endpoint, emulator, error);
    }
    *endpoint = (struct grpc_endpoint){.setting = "pubsubEndpoint", .proxy = https_proxy()};
    return set_address(endpoint, address, error) && set_up_tls(endpoint, ca_file, error);
}

void grpc_endpoint_done(struct grpc_endpoint *endpoint)
{
    free(endpoint->authority);
    free(endpoint->host);
    SSL_CTX_free(endpoint->tls);
}
