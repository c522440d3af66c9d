// The second argument of a `stateful` functor. This header is Draupnir's, with the names of Soufflé's.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>

#include "souffle/RamTypes.h"

namespace souffle {

// The order of the virtual methods is the binary interface, so it never changes.
class RecordTable {
public:
    virtual ~RecordTable() = default;

    // Does nothing: the table suits any number of threads.
    virtual void setNumLanes(std::size_t threads) = 0;

    // The id of the record with these fields, which holds until the run ends. It is never 0, since that is `nil`.
    virtual RamDomain pack(const RamDomain* fields, std::size_t arity) = 0;
    virtual RamDomain pack(const std::initializer_list<RamDomain>& fields) = 0;

    // The fields of a record that is not `nil`. The pointer holds until the functor returns.
    virtual const RamDomain* unpack(RamDomain id, std::size_t arity) const = 0;

private:
    // The place of `enumerate`. Draupnir cannot list its records.
    virtual void unlisted() const = 0;
};

inline RamDomain pack(RecordTable& records, std::initializer_list<RamDomain> fields) {
    return records.pack(fields);
}

template <std::size_t arity>
RamDomain pack(RecordTable& records, const Tuple<RamDomain, arity>& fields) {
    return records.pack(fields.data(), arity);
}

}  // namespace souffle
