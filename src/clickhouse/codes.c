#include "codes.h"

struct named_code {
    short code;
    const char *name;
};

static const struct named_code transient_codes[] = {
    /* Overload, limits and cancellation */
    {159, "TIMEOUT_EXCEEDED"},
    {173, "CANNOT_ALLOCATE_MEMORY"},
    {201, "QUOTA_EXCEEDED"},
    {202, "TOO_MANY_SIMULTANEOUS_QUERIES"},
    {203, "NO_FREE_CONNECTION"},
    {216, "QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING"},
    {236, "ABORTED"},
    {241, "MEMORY_LIMIT_EXCEEDED"},
    {252, "TOO_MANY_PARTS"},
    {341, "UNFINISHED"},
    {364, "RECEIVED_ERROR_TOO_MANY_REQUESTS"},
    {394, "QUERY_WAS_CANCELLED"},
    {439, "CANNOT_SCHEDULE_TASK"},
    {473, "DEADLOCK_AVOIDED"},
    {574, "DISTRIBUTED_TOO_MANY_PENDING_BYTES"},
    {673, "RESOURCE_ACCESS_DENIED"},
    {677, "THREAD_WAS_CANCELED"},
    {692, "TOO_MANY_MUTATIONS"},
    {700, "USER_SESSION_LIMIT_EXCEEDED"},
    {735, "QUERY_WAS_CANCELLED_BY_CLIENT"},
    {745, "SERVER_OVERLOADED"},
    {749, "TCP_CONNECTION_LIMIT_REACHED"},
    {762, "HTTP_CONNECTION_LIMIT_REACHED"},
    {763, "SESSION_REFUSED"},
    {776, "RESOURCE_LIMIT_EXCEEDED"},
    {777, "MEMORY_RESERVATION_KILLED"},
    {778, "MEMORY_RESERVATION_FAILED"},
    {1017, "ASYNC_INSERT_FLUSH_TIMEOUT"},
    {1019, "QUERY_SLOT_ACQUISITION_TIMEOUT"},
    {1020, "MEMORY_RESERVATION_ACQUISITION_TIMEOUT"},

    /* The network, and a body that was cut short on its way */
    {3, "UNEXPECTED_END_OF_FILE"},
    {23, "CANNOT_READ_FROM_ISTREAM"},
    {24, "CANNOT_WRITE_TO_OSTREAM"},
    {86, "RECEIVED_ERROR_FROM_REMOTE_IO_SERVER"},
    {95, "CANNOT_READ_FROM_SOCKET"},
    {96, "CANNOT_WRITE_TO_SOCKET"},
    {99, "UNKNOWN_PACKET_FROM_CLIENT"},
    {100, "UNKNOWN_PACKET_FROM_SERVER"},
    {101, "UNEXPECTED_PACKET_FROM_CLIENT"},
    {102, "UNEXPECTED_PACKET_FROM_SERVER"},
    {198, "DNS_ERROR"},
    {209, "SOCKET_TIMEOUT"},
    {210, "NETWORK_ERROR"},
    {279, "ALL_CONNECTION_TRIES_FAILED"},
    {297, "SHARD_HAS_NO_CONNECTIONS"},
    {410, "EXTERNAL_SERVER_IS_NOT_RESPONDING"},
    {519, "NO_REMOTE_SHARD_AVAILABLE"},
    {561, "ZSTD_DECODER_FAILED"},
    {614, "POSTGRESQL_CONNECTION_FAILURE"},
    {701, "CLUSTER_DOESNT_EXIST"},
    {904, "TOO_MANY_UNAVAILABLE_SHARDS"},

    /* Replication and Keeper */
    {225, "NO_ZOOKEEPER"},
    {234, "NO_REPLICA_HAS_PART"},
    {242, "TABLE_IS_READ_ONLY"},
    {244, "UNEXPECTED_ZOOKEEPER_ERROR"},
    {251, "NO_SUCH_REPLICA"},
    {254, "NO_ACTIVE_REPLICAS"},
    {265, "NO_AVAILABLE_REPLICA"},
    {285, "TOO_FEW_LIVE_REPLICAS"},
    {286, "UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE"},
    {289, "REPLICA_IS_NOT_IN_QUORUM"},
    {319, "UNKNOWN_STATUS_OF_INSERT"},
    {369, "ALL_REPLICAS_ARE_STALE"},
    {415, "ALL_REPLICAS_LOST"},
    {416, "REPLICA_STATUS_CHANGED"},
    {517, "CANNOT_ASSIGN_ALTER"},
    {529, "NOT_A_LEADER"},
    {568, "RAFT_ERROR"},
    {571, "DATABASE_REPLICATION_FAILED"},
    {593, "ZERO_COPY_REPLICATION_ERROR"},
    {999, "KEEPER_EXCEPTION"},

    /* A table or a dictionary that is not ready */
    {156, "DICTIONARIES_WAS_NOT_LOADED"},
    {218, "TABLE_IS_DROPPED"},
    {384, "PART_IS_TEMPORARILY_LOCKED"},
    {667, "NOT_INITIALIZED"},
    {695, "ASYNC_LOAD_FAILED"},
    {696, "ASYNC_LOAD_CANCELED"},
    {722, "ASYNC_LOAD_WAIT_FAILED"},
    {733, "TABLE_IS_BEING_RESTARTED"},
    {738, "PART_IS_LOCKED"},
    {741, "TABLE_UUID_MISMATCH"},
    {774, "TABLE_IS_PERMANENTLY_READ_ONLY"},

    /* Object storage */
    {499, "S3_ERROR"},
    {500, "AZURE_BLOB_STORAGE_ERROR"},
    {660, "HDFS_ERROR"},
    {693, "AWS_ERROR"},
    {707, "GCP_ERROR"},
    {737, "GOOGLE_CLOUD_ERROR"},
    {771, "CACHE_CANNOT_WRITE_TO_CACHE_DISK"},
    {900, "DISTRIBUTED_CACHE_ERROR"},
    {901, "CANNOT_USE_DISTRIBUTED_CACHE"},
    {903, "DISTRIBUTED_CACHE_REGISTRY_SHUTDOWN"},
    {905, "DISTRIBUTED_CACHE_SERVER_IN_BACKOFF"},
    {908, "DISTRIBUTED_CACHE_SERVER_SLOW_DOWN"},
    {1009, "S3_OBJECT_CHANGED_DURING_READ"},

    /* Disks and the operating system */
    {40, "CHECKSUM_DOESNT_MATCH"},
    {74, "CANNOT_READ_FROM_FILE_DESCRIPTOR"},
    {75, "CANNOT_WRITE_TO_FILE_DESCRIPTOR"},
    {76, "CANNOT_OPEN_FILE"},
    {77, "CANNOT_CLOSE_FILE"},
    {83, "DIRECTORY_DOESNT_EXIST"},
    {84, "DIRECTORY_ALREADY_EXISTS"},
    {87, "CANNOT_SEEK_THROUGH_FILE"},
    {88, "CANNOT_TRUNCATE_FILE"},
    {107, "FILE_DOESNT_EXIST"},
    {172, "CANNOT_CREATE_DIRECTORY"},
    {204, "CANNOT_FSYNC"},
    {214, "CANNOT_STATVFS"},
    {226, "NO_FILE_IN_DATA_PART"},
    {228, "BAD_SIZE_OF_FILE_IN_DATA_PART"},
    {232, "NO_SUCH_DATA_PART"},
    {235, "DUPLICATE_DATA_PART"},
    {239, "CANNOT_MUNMAP"},
    {240, "CANNOT_MREMAP"},
    {243, "NOT_ENOUGH_SPACE"},
    {246, "CORRUPTED_DATA"},
    {272, "CANNOT_IO_SUBMIT"},
    {273, "CANNOT_IO_GETEVENTS"},
    {274, "AIO_READ_ERROR"},
    {275, "AIO_WRITE_ERROR"},
    {294, "CANNOT_WRITE_TO_FILE"},
    {298, "CANNOT_PIPE"},
    {299, "CANNOT_FORK"},
    {301, "CANNOT_CREATE_CHILD_PROCESS"},
    {400, "CANNOT_STAT"},
    {411, "PTHREAD_ERROR"},
    {424, "CANNOT_LINK"},
    {425, "SYSTEM_ERROR"},
    {458, "CANNOT_UNLINK"},
    {463, "CANNOT_FCNTL"},
    {479, "UNKNOWN_DISK"},
    {481, "PATH_ACCESS_DENIED"},
    {521, "ATOMIC_RENAME_FAIL"},
    {531, "CANNOT_FSTAT"},
    {566, "CANNOT_RMDIR"},
    {573, "EPOLL_ERROR"},
    {586, "CANNOT_CREATE_FILE"},
    {635, "CANNOT_POLL"},
    {662, "FS_METADATA_ERROR"},
    {678, "IO_URING_INIT_FAILED"},
    {679, "IO_URING_SUBMIT_ERROR"},
    {740, "POTENTIALLY_BROKEN_DATA_PART"},
};

static const struct named_code data_codes[] = {
    {6, "CANNOT_PARSE_TEXT"},
    {25, "CANNOT_PARSE_ESCAPE_SEQUENCE"},
    {26, "CANNOT_PARSE_QUOTED_STRING"},
    {27, "CANNOT_PARSE_INPUT_ASSERTION_FAILED"},
    {38, "CANNOT_PARSE_DATE"},
    {41, "CANNOT_PARSE_DATETIME"},
    {53, "TYPE_MISMATCH"},
    {69, "ARGUMENT_OUT_OF_BOUND"},
    {70, "CANNOT_CONVERT_TYPE"},
    {72, "CANNOT_PARSE_NUMBER"},
    {117, "INCORRECT_DATA"},
    {128, "TOO_LARGE_ARRAY_SIZE"},
    {131, "TOO_LARGE_STRING_SIZE"},
    {153, "ILLEGAL_DIVISION"},
    {190, "SIZES_OF_ARRAYS_DONT_MATCH"},
    {306, "TOO_DEEP_RECURSION"},
    {321, "VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE"},
    {349, "CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN"},
    {376, "CANNOT_PARSE_UUID"},
    {395, "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO"},
    {407, "DECIMAL_OVERFLOW"},
    {441, "CANNOT_PARSE_DOMAIN_VALUE_FROM_STRING"},
    {467, "CANNOT_PARSE_BOOL"},
    {469, "VIOLATED_CONSTRAINT"},
    {675, "CANNOT_PARSE_IPV4"},
    {676, "CANNOT_PARSE_IPV6"},
    {691, "UNKNOWN_ELEMENT_OF_ENUM"},
};

static const struct named_code definition_codes[] = {
    {1, "UNSUPPORTED_METHOD"},
    {42, "NUMBER_OF_ARGUMENTS_DOESNT_MATCH"},
    {43, "ILLEGAL_TYPE_OF_ARGUMENT"},
    {44, "ILLEGAL_COLUMN"},
    {46, "UNKNOWN_FUNCTION"},
    {48, "NOT_IMPLEMENTED"},
    {49, "LOGICAL_ERROR"},
    {302, "CHILD_WAS_NOT_EXITED_NORMALLY"},
    {344, "SUPPORT_IS_DISABLED"},
    {446, "FUNCTION_NOT_ALLOWED"},
};

static const struct named_code either_codes[] = {
    {32, "ATTEMPT_TO_READ_AFTER_EOF"}, {33, "CANNOT_READ_ALL_DATA"}, {160, "TOO_SLOW"},
    {354, "ZLIB_INFLATE_FAILED"},      {1000, "POCO_EXCEPTION"},
};

/* Those of no kind that rows commonly meet. */
static const struct named_code other_codes[] = {
    {10, "NOT_FOUND_COLUMN_IN_BLOCK"}, {16, "NO_SUCH_COLUMN_IN_TABLE"}, {36, "BAD_ARGUMENTS"},
    {47, "UNKNOWN_IDENTIFIER"},        {60, "UNKNOWN_TABLE"},           {1001, "STD_EXCEPTION"},
};

#define CHECK_SETTINGS "check clickHouseSettings and the insert settings against the user's profile"

static const struct refusal {
    struct named_code is;
    const char *advice;
} refusals[] = {
    {{73, "UNKNOWN_FORMAT"}, NEEDS_NEWER},
    {{81, "UNKNOWN_DATABASE"}, "create the database, or correct clickHouseDatabase"},
    {{115, "UNKNOWN_SETTING"}, CHECK_SETTINGS},
    {{164, "READONLY"}, "the user's profile must have readonly = 0"},
    {{192, "UNKNOWN_USER"}, CHECK_LOGIN},
    {{193, "WRONG_PASSWORD"}, CHECK_LOGIN},
    {{194, "REQUIRED_PASSWORD"}, CHECK_LOGIN},
    {{195, "IP_ADDRESS_NOT_ALLOWED"}, "allow clickHouseUsername to connect from this host"},
    {{291, "DATABASE_ACCESS_DENIED"}, "grant clickHouseUsername access to clickHouseDatabase"},
    {{381, "HTTP_LENGTH_REQUIRED"}, CHECK_URL},
    {{452, "SETTING_CONSTRAINT_VIOLATION"}, CHECK_SETTINGS},
    {{497, "ACCESS_DENIED"}, "grant clickHouseUsername what the error names"},
    {{516, "AUTHENTICATION_FAILED"}, CHECK_LOGIN},
    {{720, "USER_EXPIRED"}, "the account of clickHouseUsername has expired"},
};

static const struct {
    const struct named_code *codes;
    size_t count;
} kinds[] = {
    [CODE_KIND_OTHER] = {other_codes, PH_COUNT(other_codes)},
    [CODE_KIND_TRANSIENT] = {transient_codes, PH_COUNT(transient_codes)},
    [CODE_KIND_DATA] = {data_codes, PH_COUNT(data_codes)},
    [CODE_KIND_DEFINITION] = {definition_codes, PH_COUNT(definition_codes)},
    [CODE_KIND_EITHER] = {either_codes, PH_COUNT(either_codes)},
};

/* NULL unless the code is of that kind. */
static const char *name_among(enum code_kind kind, int code)
{
    for (size_t i = 0; i < kinds[kind].count; i++)
        if (kinds[kind].codes[i].code == code)
            return kinds[kind].codes[i].name;
    return NULL;
}

enum code_kind code_kind_of(int code)
{
    for (enum code_kind kind = 0; kind < PH_COUNT(kinds); kind++)
        if (name_among(kind, code))
            return kind;
    return CODE_KIND_OTHER;
}

static const struct refusal *find_refusal(int code)
{
    for (size_t i = 0; i < PH_COUNT(refusals); i++)
        if (refusals[i].is.code == code)
            return &refusals[i];
    return NULL;
}

const char *code_name(int code)
{
    const struct refusal *refusal = find_refusal(code);
    return refusal ? refusal->is.name : name_among(code_kind_of(code), code);
}

const char *code_advice(int code)
{
    const struct refusal *refusal = find_refusal(code);
    return refusal ? refusal->advice : NULL;
}

bool code_is_of_one_server(int code)
{
    static const char *const names[] = {
        "ABORTED",
        "AUTHENTICATION_FAILED",
        "CANNOT_ALLOCATE_MEMORY",
        "CANNOT_SCHEDULE_TASK",
        "DISTRIBUTED_TOO_MANY_PENDING_BYTES",
        "HTTP_CONNECTION_LIMIT_REACHED",
        "KEEPER_EXCEPTION",
        "MEMORY_LIMIT_EXCEEDED",
        "MEMORY_RESERVATION_ACQUISITION_TIMEOUT",
        "MEMORY_RESERVATION_FAILED",
        "MEMORY_RESERVATION_KILLED",
        "NOT_ENOUGH_SPACE",
        "NOT_INITIALIZED",
        "NO_ZOOKEEPER",
        "QUERY_SLOT_ACQUISITION_TIMEOUT",
        "QUOTA_EXCEEDED",
        "SERVER_OVERLOADED",
        "TABLE_IS_PERMANENTLY_READ_ONLY",
        "TABLE_IS_READ_ONLY",
        "TOO_MANY_PARTS",
        "TOO_MANY_SIMULTANEOUS_QUERIES",
        "USER_SESSION_LIMIT_EXCEEDED",
    };
    const char *name = code_name(code);
    return name && ph_str_is_one_of(ph_str_of(name), names, PH_COUNT(names));
}

/* The C++ library's exceptions share one code, whether a disk or a function's argument failed. */
bool exception_is_transient(int code, ph_str text)
{
    enum code_kind kind = code_kind_of(code);
    return kind == CODE_KIND_TRANSIENT || kind == CODE_KIND_EITHER ||
           (code == CODE_STD_EXCEPTION && ph_str_find(text, SYSTEM_MARK));
}

bool exception_may_quote_value(int code, ph_str text)
{
    return code == CODE_VIOLATED_CONSTRAINT || ph_str_find(text, FUNCTION_MARK) ||
           ph_str_find(text, ARGUMENTS_MARK) || ph_str_find(text, ROW_MARK);
}

const char *exception_find_last(ph_str text, const char *phrase)
{
    const char *last = NULL;
    for (const char *at = ph_str_find(text, phrase); at; at = ph_str_find(text, phrase)) {
        last = at;
        text = ph_str_between(at + 1, text.data + text.size);
    }
    return last;
}
