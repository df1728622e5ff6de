#include "pubhouse/json/special_bytes.h"

static void find_portably(const char *text, size_t block_count, uint64_t *special)
{
    for (size_t n = 0; n < block_count; n++, text += PH_BLOCK_SIZE) {
        special[n] = 0;
        for (size_t i = 0; i < PH_BLOCK_SIZE; i++) {
            uint8_t byte = (uint8_t)text[i];
            special[n] |= (uint64_t)(byte == '"' || byte == '\\' || byte < ' ' || byte > 0x7f) << i;
        }
    }
}

/* The vector versions compare bytes as signed, so that "below a space" covers non-ASCII too. */

#if defined(__x86_64__)
#include <immintrin.h>

static uint64_t find_16(const char *text)
{
    __m128i bytes = _mm_loadu_si128((const __m128i *)text);
    __m128i quotes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'));
    __m128i backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
    __m128i others = _mm_cmpgt_epi8(_mm_set1_epi8(' '), bytes);
    return (uint16_t)_mm_movemask_epi8(quotes | backslashes | others);
}

static void find_with_sse2(const char *text, size_t block_count, uint64_t *special)
{
    for (size_t n = 0; n < block_count; n++, text += PH_BLOCK_SIZE)
        special[n] = find_16(text) | find_16(text + 16) << 16 | find_16(text + 32) << 32 |
                     find_16(text + 48) << 48;
}

__attribute__((target("avx2"))) static uint64_t find_32(const char *text)
{
    __m256i bytes = _mm256_loadu_si256((const __m256i *)text);
    __m256i quotes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"'));
    __m256i backslashes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\'));
    __m256i others = _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes);
    return (uint32_t)_mm256_movemask_epi8(quotes | backslashes | others);
}

__attribute__((target("avx2"))) static void find_with_avx2(const char *text, size_t block_count,
                                                           uint64_t *special)
{
    for (size_t n = 0; n < block_count; n++, text += PH_BLOCK_SIZE)
        special[n] = find_32(text) | find_32(text + 32) << 32;
}

ph_special_finder *const *ph_special_finders(void)
{
    static ph_special_finder *const finders[] = {find_with_avx2, find_with_sse2, find_portably,
                                                 NULL};
    return __builtin_cpu_supports("avx2") ? finders : finders + 1;
}

#elif defined(__aarch64__)
#include <arm_neon.h>

/* Each special byte becomes its bit within a group of eight bytes, so that adding packs them. */
static uint8x16_t find_16(const char *text)
{
    int8x16_t bytes = vld1q_s8((const int8_t *)text);
    uint8x16_t quotes = vceqq_s8(bytes, vdupq_n_s8('"'));
    uint8x16_t backslashes = vceqq_s8(bytes, vdupq_n_s8('\\'));
    uint8x16_t others = vcltq_s8(bytes, vdupq_n_s8(' '));
    return (quotes | backslashes | others) & vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
}

static void find_with_neon(const char *text, size_t block_count, uint64_t *special)
{
    for (size_t n = 0; n < block_count; n++, text += PH_BLOCK_SIZE) {
        uint8x16_t sums = vpaddq_u8(vpaddq_u8(find_16(text), find_16(text + 16)),
                                    vpaddq_u8(find_16(text + 32), find_16(text + 48)));
        special[n] = vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
    }
}

ph_special_finder *const *ph_special_finders(void)
{
    static ph_special_finder *const finders[] = {find_with_neon, find_portably, NULL};
    return finders;
}

#else

ph_special_finder *const *ph_special_finders(void)
{
    static ph_special_finder *const finders[] = {find_portably, NULL};
    return finders;
}

#endif
