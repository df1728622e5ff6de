/* The first byte chooses the settings, and each further line is a message. Whatever they are, the
 * statement is UTF-8 without control characters, and text from a message stays inside a comment or
 * a quoted name. */
#include "one_config.h"
#include "pubhouse/infer.h"
#include "pubhouse/sql/lexer.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_MESSAGES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const settings[] = {
    "",
    "{splitMessages: true, recordsAt: [/a, ''], columns: {m: 'message:/m'}}",
    "{fieldNames: loose, emptyString: missing, epochUnit: ms}",
    "columns: {x: [/a/b, /c], j: {as: json}, d: {as: duration}, t: {epochUnit: us}}",
    "{payloadFormat: avro, payloadEncoding: container, splitMessages: true}",
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_statement(ph_buf *sql)
{
    require(ph_is_utf8(ph_buf_str(sql)));
    for (size_t i = 0; i < sql->size; i++)
        require(sql->data[i] == '\n' || !iscntrl((uint8_t)sql->data[i]));
    ph_error error;
    ph_sql_text text = ph_sql_text_of(ph_buf_str(sql), &error);
    require(ph_sql_take_words(&text, "CREATE TABLE"));
    while (!ph_sql_take(&text, ';'))
        require(ph_sql_peek(&text) && ph_sql_skip(&text));
    require(!ph_sql_peek(&text));
}

static size_t split(ph_str text, bool is_whole, ph_message *messages)
{
    size_t count = 0;
    for (size_t at = 0; at < text.size && count < MAX_MESSAGES; count++) {
        const char *end = is_whole ? NULL : memchr(text.data + at, '\n', text.size - at);
        size_t size = end ? (size_t)(end - text.data) - at : text.size - at;
        messages[count] = (ph_message){.data = {text.data + at, size}};
        at += size + 1;
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    ph_log_configure(PH_LOG_ERROR, PH_LOG_TEXT);
    ph_config config;
    ph_buf sql = {0};
    ph_error error;
    ph_config_source source = {.path = "f", ph_str_of(settings[data[0] % PH_COUNT(settings)])};
    require(load_one_config(&config, &source, &sql));

    ph_message messages[MAX_MESSAGES];
    ph_str text = {(const char *)data + 1, size - 1};
    ph_record_rules rules = {.payload = &config.payload};
    ph_infer_input input = {
        .messages = messages,
        .count = split(text, !ph_format_is_json(config.payload.format), messages),
        .reader = ph_reader_new(&rules, PH_MIB, &error),
    };
    ph_changes *changes = ph_changes_set_up(&config, &input);
    if (changes) {
        ph_reader_free(input.reader);
        input.reader = ph_reader_new(&rules, PH_MIB, &error);
    }
    ph_infer_result result = ph_infer(&config, &input, changes, &sql, &error);
    require(result != PH_INFER_BAD_SETTINGS);
    if (result == PH_INFERRED)
        check_statement(&sql);
    ph_reader_free(input.reader);
    ph_changes_free(changes);
    ph_config_done(&config);
    ph_buf_done(&sql);
    return 0;
}
