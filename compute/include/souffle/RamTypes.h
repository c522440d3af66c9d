// The words that a functor takes and gives. This header is Draupnir's, with the names of Soufflé's.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <limits>
#include <type_traits>

// The default is that of `--word-size`.
#ifndef RAM_DOMAIN_SIZE
#define RAM_DOMAIN_SIZE 64
#endif

// Draupnir looks for these names, and refuses a library that was compiled for the other word size.
extern "C" {
#if RAM_DOMAIN_SIZE == 64
__attribute__((weak, visibility("default"))) char draupnir_word_size_64;
#elif RAM_DOMAIN_SIZE == 32
__attribute__((weak, visibility("default"))) char draupnir_word_size_32;
#else
#error "RAM_DOMAIN_SIZE must be 32 or 64"
#endif
}

namespace souffle {

using RamSigned = std::conditional<RAM_DOMAIN_SIZE == 64, std::int64_t, std::int32_t>::type;
using RamUnsigned = std::make_unsigned<RamSigned>::type;
using RamFloat = std::conditional<RAM_DOMAIN_SIZE == 64, double, float>::type;

// A value of any type: the bits of a number, or the id of a symbol or a record.
using RamDomain = RamSigned;

template <typename Field, std::size_t arity>
using Tuple = std::array<Field, arity>;

// The value of another type that has the same bits.
template <typename Result = RamDomain, typename Value>
Result ramBitCast(Value value) {
    static_assert(sizeof(Result) == sizeof(RamDomain) && sizeof(Value) == sizeof(RamDomain), "both types must be one word");
    Result result;
    std::memcpy(&result, &value, sizeof result);
    return result;
}

constexpr auto MAX_RAM_SIGNED = std::numeric_limits<RamSigned>::max();
constexpr auto MAX_RAM_UNSIGNED = std::numeric_limits<RamUnsigned>::max();
constexpr auto MAX_RAM_FLOAT = std::numeric_limits<RamFloat>::max();
constexpr RamSigned MIN_RAM_SIGNED = -MAX_RAM_SIGNED - 1;
constexpr RamUnsigned MIN_RAM_UNSIGNED = 0;
constexpr RamFloat MIN_RAM_FLOAT = -MAX_RAM_FLOAT;
constexpr RamDomain RAM_BIT_SHIFT_MASK = 8 * sizeof(RamDomain) - 1;

}  // namespace souffle
