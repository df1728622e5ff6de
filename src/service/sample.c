#include "pubhouse/service/sample.h"

#include <stdlib.h>

#define MAX_SAMPLE_SIZE (64 * PH_MIB)

void ph_sample_init(ph_sample *sample, size_t wanted, const ph_config *config)
{
    *sample = (ph_sample){
        .wanted = wanted,
        .max_size = PH_MIN(MAX_SAMPLE_SIZE, config->max_buffered_bytes / 2),
    };
}

static void free_text(ph_str text)
{
    free((void *)text.data);
}

void ph_sample_done(ph_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++) {
        const ph_message *message = &sample->messages[i];
        for (size_t j = 0; j < message->attribute_count; j++) {
            free_text(message->attributes[j].name);
            free_text(message->attributes[j].value);
        }
        free((void *)message->attributes);
        free_text(message->data);
        free_text(message->id);
        free_text(message->ordering_key);
    }
    free(sample->messages);
    free(sample->lines);
}

bool ph_sample_is_full(const ph_sample *sample)
{
    return sample->count >= sample->wanted || sample->size >= sample->max_size;
}

static ph_str copy_text(ph_sample *sample, ph_str text)
{
    sample->size += text.size;
    return (ph_str){ph_str_copy(text), text.size};
}

void ph_sample_add(ph_sample *sample, const ph_message *message)
{
    ph_attribute *attributes = ph_alloc_zero(message->attribute_count, sizeof *attributes);
    for (size_t i = 0; i < message->attribute_count; i++) {
        attributes[i].name = copy_text(sample, message->attributes[i].name);
        attributes[i].value = copy_text(sample, message->attributes[i].value);
    }
    ph_message copy = {
        .attributes = attributes,
        .attribute_count = message->attribute_count,
        .publish_time_ns = message->publish_time_ns,
    };
    copy.data = copy_text(sample, message->data);
    copy.id = copy_text(sample, message->id);
    copy.ordering_key = copy_text(sample, message->ordering_key);
    PH_APPEND(sample->messages, sample->count, copy);
    sample->size += sizeof copy + message->attribute_count * sizeof *attributes;
}

bool ph_sample_add_input(ph_sample *sample, ph_input *input)
{
    while (sample->count < sample->wanted) {
        const ph_message *message = ph_input_next(input);
        if (!message)
            return true;
        if (ph_sample_is_full(sample)) {
            sample->unread_line = ph_input_line(input);
            break;
        }
        sample->lines = ph_grow(sample->lines, sample->count, sizeof *sample->lines);
        sample->lines[sample->count] = ph_input_line(input);
        ph_sample_add(sample, message);
    }
    return false;
}
