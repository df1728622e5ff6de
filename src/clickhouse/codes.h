/* ClickHouse's error codes, and the phrases in its errors. reply.c has what they lead to. */
#pragma once

#include "pubhouse/base.h"

#define CHECK_KEEPER "check the replica's connection to Keeper, in system.replicas"
#define CHECK_LOGIN "check clickHouseUsername, and clickHousePassword or clickHousePasswordFile"
#define NEEDS_NEWER "pubhouse needs ClickHouse 24.8 or later"
#define CHECK_URL "check that clickHouseUrl leads to ClickHouse's HTTP or HTTPS port"

/* What an INSERT of ours throws, if it finds that out itself; see defaults.h. */
#define TABLE_HAS_CHANGED "The table has changed since pubhouse described it"
#define INPUT_GRANT "CREATE TEMPORARY TABLE" /* which input() needs on older servers */

/* How an error goes on, after any value that it quotes. */
#define VIEW_MARK "while pushing to view"
#define FUNCTION_MARK "while executing 'FUNCTION"
#define ARGUMENTS_MARK "while executing function " /* in its place, as for a Dynamic value */
#define ROW_MARK "(at row "
#define HEADER_MARK "(while reading header)"

#define SYSTEM_MARK "system_error" /* in a CODE_STD_EXCEPTION of the operating system's */

/* Those that need more than their kind. */
enum {
    CODE_NO_SUCH_COLUMN = 16,
    CODE_ILLEGAL_COLUMN = 44,
    CODE_UNKNOWN_IDENTIFIER = 47,
    CODE_LOGICAL_ERROR = 49,
    CODE_UNKNOWN_TABLE = 60,
    CODE_UNKNOWN_FORMAT = 73,
    CODE_UNKNOWN_DATABASE = 81,
    CODE_REMOTE_SERVER_ERROR = 86,
    CODE_INCORRECT_DATA = 117,
    CODE_NO_ELEMENTS_IN_CONFIG = 139,
    CODE_TIMEOUT_EXCEEDED = 159,
    CODE_MEMORY_LIMIT = 241,
    CODE_TABLE_IS_READ_ONLY = 242,
    CODE_TOO_MANY_PARTS = 252,
    CODE_CHILD_FAILED = 302,
    CODE_UNFINISHED = 341,
    CODE_REMOTE_SERVER_BUSY = 364,
    CODE_THROWN_ON_PURPOSE = 395,
    CODE_VIOLATED_CONSTRAINT = 469,
    CODE_ACCESS_DENIED = 497,
    CODE_AUTHENTICATION_FAILED = 516,
    CODE_CANNOT_CACHE_RESULT = 704,
    CODE_STD_EXCEPTION = 1001,
};

enum code_kind {
    CODE_KIND_OTHER,
    CODE_KIND_TRANSIENT,  /* the server's trouble, whatever the rows are */
    CODE_KIND_DATA,       /* a value does not parse, fit or compute, or is refused on purpose */
    CODE_KIND_DEFINITION, /* an expression is wrong or not allowed, whatever the rows are */
    CODE_KIND_EITHER,     /* toUInt32('') runs out of input just as a connection does */
};

enum code_kind code_kind_of(int code);
const char *code_name(int code); /* NULL if we do not know it */
/* For a code that refuses any request until somebody fixes the cause: how. Else NULL. */
const char *code_advice(int code);
/* Whether it tells of overload, or of other trouble that a server's replicas need not have. */
bool code_is_of_one_server(int code);

/* Whether waiting may be enough. */
bool exception_is_transient(int code, ph_str text);
bool exception_may_quote_value(int code, ph_str text);

/* Where an error last has a phrase, which is past any value that it quotes; or NULL. */
const char *exception_find_last(ph_str text, const char *phrase);
