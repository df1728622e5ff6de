#include "pipeline/common/arena.h"
#include "suites.h"

enum {
    BLOCKS = 5000
};

static ph_budget budget;
static struct arena arena = {.budget = &budget};
static unsigned char *blocks[BLOCKS];
static size_t sizes[BLOCKS];

/* Returns their size in all. */
static size_t fill(size_t largest, uint64_t *random)
{
    size_t total = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        total += sizes[i] = 8 + ph_random(random) % largest;
        blocks[i] = memset(arena_alloc(&arena, sizes[i]), (uint8_t)i, sizes[i]);
        ck_assert_uint_eq((uintptr_t)blocks[i] % sizeof(void *), 0);
    }
    return total;
}

START_TEST(blocks_of_any_size_are_whole_and_waste_little)
{
    uint64_t random = 1;
    size_t total = fill((size_t)300 << 2 * _i, &random);
    ck_assert(budget.used > total && budget.used < total + total / 4);
    for (size_t n = 0; n < BLOCKS; n++) {
        size_t i = n * 7 % BLOCKS;
        ck_assert(blocks[i][0] == (uint8_t)i && blocks[i][sizes[i] - 1] == (uint8_t)i);
        arena_free(blocks[i]);
    }
    ck_assert_uint_eq(budget.used, 0);
}

START_TEST(a_chunk_that_one_block_keeps_stays_charged)
{
    uint64_t random = 1;
    fill(1000, &random);
    for (size_t i = 0; i < BLOCKS - 1; i++)
        arena_free(blocks[i]);
    ck_assert_uint_eq(budget.used / PH_KIB, 64);
    arena_free(blocks[BLOCKS - 1]);
    ck_assert_uint_eq(budget.used, 0);
}

TCase *arena_tests(void)
{
    TCase *tests = tcase_create("arena");
    tcase_add_loop_test(tests, blocks_of_any_size_are_whole_and_waste_little, 0, 4);
    tcase_add_test(tests, a_chunk_that_one_block_keeps_stays_charged);
    return tests;
}
