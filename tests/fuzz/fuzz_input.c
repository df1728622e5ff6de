/* A file of lines or an Avro container, compressed or not. The first byte chooses the format, and
 * the size of the pieces in which the rest comes through a pipe. The messages, their ids and their
 * places must be those of the same bytes in one piece, as far as both get before a failure. */
#include "pubhouse/service/input.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_BYTES (60 * PH_KIB) /* which a pipe holds */
#define MOST_MESSAGES 20000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void note_messages(ph_input *input, ph_buf *digests)
{
    for (const ph_message *message; (message = ph_input_next(input));) {
        require(message->data.size > 0 && message->data.size <= PH_MAX_MESSAGE_SIZE);
        require(ph_count_leading_digits(message->id) == message->id.size);
        uint64_t digest = ph_hash(message->id, ph_hash(message->data, ph_input_line(input)));
        ph_buf_add(digests, &digest, sizeof digest);
    }
}

/* PH_INPUT_GOES_ON if it has too many messages. */
static ph_input_state read_all(const ph_payload_settings *payload, ph_str rest, size_t piece_size,
                               ph_buf *digests)
{
    int ends[2];
    require(pipe2(ends, O_CLOEXEC) == 0);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    ph_input_settings settings = {.path = path,
                                  .payload = payload,
                                  .attributes = &(ph_pairs){0},
                                  .budget = 4 * PH_MIB,
                                  .use = PH_INPUT_TO_STORE};
    ph_error error;
    ph_input *input = ph_input_new(&settings, &error);
    require(input);

    ph_input_state state = PH_INPUT_GOES_ON;
    while (state == PH_INPUT_GOES_ON && digests->size < MOST_MESSAGES * sizeof(uint64_t)) {
        if (ph_input_awaits(input) < 0) {
            state = ph_input_read(input, &error);
            note_messages(input, digests);
            require(ph_input_memory(input) < 16 * PH_MIB);
        } else if (rest.size) {
            size_t size = PH_MIN(piece_size, rest.size);
            require(write(ends[1], rest.data, size) == (ssize_t)size);
            rest = ph_str_after(rest, size);
        } else {
            require(close(ends[1]) == 0);
            ends[1] = -1;
        }
    }
    require(state != PH_INPUT_FAILED || ph_starts_with(error.text, path));
    ph_input_free(input);
    close(ends[0]);
    if (ends[1] >= 0)
        close(ends[1]);
    return state;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const ph_payload_settings payloads[] = {
        {.format = PH_FORMAT_JSON},
        {.format = PH_FORMAT_RAW},
        {.format = PH_FORMAT_RAW, .compression = PH_CODEC_NONE},
        {.format = PH_FORMAT_AVRO, .encoding = PH_PAYLOAD_ENCODING_CONTAINER, .split = true},
    };
    if (size == 0 || size > MOST_BYTES)
        return 0;
    const ph_payload_settings *payload = &payloads[data[0] % PH_COUNT(payloads)];
    ph_str bytes = {(const char *)data + 1, size - 1};
    ph_buf whole = {0}, pieces = {0};
    ph_input_state of_whole = read_all(payload, bytes, SIZE_MAX, &whole);
    ph_input_state of_pieces = read_all(payload, bytes, 1 + data[0] / PH_COUNT(payloads), &pieces);

    size_t common = PH_MIN(whole.size, pieces.size);
    require(ph_str_equal((ph_str){whole.data, common}, (ph_str){pieces.data, common}));
    require(of_whole != PH_INPUT_ENDED || of_pieces != PH_INPUT_ENDED || whole.size == pieces.size);
    ph_buf_done(&whole);
    ph_buf_done(&pieces);
    return 0;
}
