// The first argument of a `stateful` functor. This header is Draupnir's, with the names of Soufflé's.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "souffle/RamTypes.h"

namespace souffle {

// The order of the virtual methods is the binary interface, so it never changes.
class SymbolTable {
public:
    virtual ~SymbolTable() = default;

private:
    // The places of `begin` and `end`. Draupnir cannot list its symbols.
    virtual void unlistedBegin() const = 0;
    virtual void unlistedEnd() const = 0;

public:
    // Whether a text has an id yet.
    virtual bool weakContains(const std::string& text) const = 0;

    // The id of a text, which holds until the run ends.
    virtual RamDomain encode(const std::string& text) = 0;

    // The text of an id. The reference holds until the functor returns.
    virtual const std::string& decode(RamDomain id) const = 0;

    // Other names for `encode` and `decode`.
    virtual RamDomain unsafeEncode(const std::string& text) = 0;
    virtual const std::string& unsafeDecode(RamDomain id) const = 0;

    // The id of a text, and whether that id is new.
    virtual std::pair<RamDomain, bool> findOrInsert(const std::string& text) = 0;
};

}  // namespace souffle
