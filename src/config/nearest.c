/* Suggestions for a name that is mistyped. */
#include "settings.h"

#include <ctype.h>

enum {
    MAX_NAME_SIZE = 64
};

typedef struct {
    char text[MAX_NAME_SIZE + 1];
    size_t size;
} folded_name;

/* Without case and separators, so that batch_row_count is no step from batchRowCount. */
static folded_name fold(ph_str name)
{
    folded_name folded = {0};
    for (size_t i = 0; i < name.size && folded.size < MAX_NAME_SIZE; i++)
        if (name.data[i] != '_' && name.data[i] != '-')
            folded.text[folded.size++] = (char)tolower((unsigned char)name.data[i]);
    return folded;
}

static size_t edit_distance(const folded_name *a, const folded_name *b)
{
    size_t row[MAX_NAME_SIZE + 1];
    for (size_t j = 0; j <= MAX_NAME_SIZE; j++)
        row[j] = j;
    for (size_t i = 0; i < a->size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b->size; j++) {
            size_t replaced = diagonal + (a->text[i] != b->text[j]);
            diagonal = row[j + 1];
            row[j + 1] = PH_MIN(replaced, PH_MIN(row[j], diagonal) + 1);
        }
    }
    return row[b->size];
}

typedef struct {
    folded_name typed;
    const char *best;
    size_t best_distance;
} search;

static void consider(search *state, const char *name)
{
    folded_name candidate = fold(ph_str_of(name));
    size_t distance = edit_distance(&state->typed, &candidate);
    bool is_slip = distance <= PH_MAX(candidate.size, state->typed.size) / 2;
    bool is_part = state->typed.size >= 3 && strstr(candidate.text, state->typed.text);
    if ((is_slip || is_part) && distance < state->best_distance) {
        state->best = name;
        state->best_distance = distance;
    }
}

const char *nearest_key(ph_str name, const setting *keys, size_t count)
{
    search state = {fold(name), NULL, SIZE_MAX};
    for (size_t i = 0; i < count; i++)
        consider(&state, keys[i].name);
    return state.best;
}

const char *ph_config_nearest(ph_str name, const char *const *others)
{
    search state = {fold(name), NULL, SIZE_MAX};
    for (; others && *others; others++)
        consider(&state, *others);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        consider(&state, settings[i].name);
    return state.best;
}
