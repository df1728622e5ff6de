/* A first-in, first-out list of pointers, which it does not own. */
#pragma once

#include <stddef.h>

/* All zero is an empty queue. */
struct queue {
    void **items; /* from the front on */
    size_t count;
    void **block;
    size_t capacity;
};

void queue_push(struct queue *queue, void *item);
void *queue_pop(struct queue *queue);
void *queue_remove(struct queue *queue, size_t index);
/* Moves the first `count` items of `from` to the end of `to`. */
void queue_move(struct queue *to, struct queue *from, size_t count);

static inline void queue_move_all(struct queue *to, struct queue *from)
{
    queue_move(to, from, from->count);
}

void queue_done(struct queue *queue);
