// What only C++ can do for a library of functors: catch its exceptions, and be the objects whose methods it calls.
//
// It is built as a shared library for each word size, which `src/foreign/shim.rs` loads. The other side of each type and
// function with C linkage is there.

#include <mutex>
#include <stdexcept>
#include <unordered_map>
#include <vector>

#include "souffle/SouffleFunctor.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

using souffle::RamDomain;

// The dictionary. A function gives false if it has failed, and keeps the reason itself.
struct Host {
    void* store;
    bool (*contains)(void* store, const void* text, std::size_t bytes, bool* found);
    bool (*encode)(void* store, const void* text, std::size_t bytes, std::int64_t* id);
    bool (*pack)(void* store, const void* fields, std::size_t bytes, std::int64_t* id);
    // These two lend bytes until the next call of the host, and pay for one copy of them.
    bool (*decode)(void* store, std::int64_t id, const void** text, std::size_t* bytes);
    bool (*unpack)(void* store, std::int64_t id, std::size_t arity, const void** fields);
};

namespace {

// Leaves the functor after the host has failed. It is no `std::exception`, so that a functor seldom catches it.
struct HostFailure {};

void require(bool has_succeeded) {
    if (!has_succeeded) throw HostFailure();
}

// The tables of one call at a time. They hold copies of what they lend, since the dictionary may move it to disk.
class Tables final : public souffle::SymbolTable, public souffle::RecordTable {
public:
    explicit Tables(const Host& host) : host(host) {}

    bool weakContains(const std::string& text) const override {
        Lock lock(mutex);
        bool found;
        require(host.contains(host.store, text.data(), text.size(), &found));
        return found;
    }

    RamDomain encode(const std::string& text) override {
        Lock lock(mutex);
        std::int64_t id;
        require(host.encode(host.store, text.data(), text.size(), &id));
        return static_cast<RamDomain>(id);
    }

    const std::string& decode(RamDomain id) const override {
        Lock lock(mutex);
        auto known = texts.find(id);
        if (known != texts.end()) return known->second;
        const void* text;
        std::size_t bytes;
        require(host.decode(host.store, id, &text, &bytes));
        return texts.emplace(id, std::string(static_cast<const char*>(text), bytes)).first->second;
    }

    RamDomain unsafeEncode(const std::string& text) override { return encode(text); }

    const std::string& unsafeDecode(RamDomain id) const override { return decode(id); }

    std::pair<RamDomain, bool> findOrInsert(const std::string& text) override {
        bool is_new = !weakContains(text);
        return {encode(text), is_new};
    }

    void setNumLanes(std::size_t) override {}

    RamDomain pack(const RamDomain* fields, std::size_t arity) override {
        Lock lock(mutex);
        std::int64_t id;
        require(host.pack(host.store, fields, arity * sizeof(RamDomain), &id));
        return static_cast<RamDomain>(id);
    }

    RamDomain pack(const std::initializer_list<RamDomain>& fields) override { return pack(fields.begin(), fields.size()); }

    const RamDomain* unpack(RamDomain id, std::size_t arity) const override {
        Lock lock(mutex);
        auto known = records.find(id);
        if (known != records.end() && known->second.size() == arity) return known->second.data();
        const void* fields;
        require(host.unpack(host.store, id, arity, &fields));
        std::vector<RamDomain> copy(arity);
        if (arity > 0) std::memcpy(copy.data(), fields, arity * sizeof(RamDomain));
        return records.emplace(id, std::move(copy)).first->second.data();
    }

    // Frees the copies, and the buckets that `clear` would keep.
    void forget() {
        decltype(texts)().swap(texts);
        decltype(records)().swap(records);
    }

private:
    using Lock = std::lock_guard<std::mutex>;

    // Callers take these three for methods with other signatures. That does no harm, since they read no argument and never return.
    void unlistedBegin() const override { throw std::logic_error("Draupnir cannot list the symbols of a run"); }
    void unlistedEnd() const override { throw std::logic_error("Draupnir cannot list the symbols of a run"); }
    void unlisted() const override { throw std::logic_error("Draupnir cannot list the records of a run"); }

    const Host host;
    // A functor may hand the tables to threads of its own.
    mutable std::mutex mutex;
    mutable std::unordered_map<RamDomain, std::string> texts;
    mutable std::unordered_map<RamDomain, std::vector<RamDomain>> records;
};

}  // namespace

// One object, as each of its types.
struct TablePointers {
    Tables* whole;
    souffle::SymbolTable* symbols;
    souffle::RecordTable* records;
};

EXPORT TablePointers draupnir_new_tables(const Host* host) noexcept {
    Tables* tables = new Tables(*host);
    return {tables, tables, tables};
}

EXPORT void draupnir_forget(Tables* tables) noexcept { tables->forget(); }

EXPORT void draupnir_delete_tables(Tables* tables) noexcept { delete tables; }

// Runs `work`. If that throws, `report` is told what, or a null pointer for an exception that has no message.
EXPORT void draupnir_guard(void (*work)(void* call), void (*report)(void* call, const char* what), void* call) noexcept {
    try {
        work(call);
    } catch (const std::exception& exception) {
        report(call, exception.what());
    } catch (const std::string& text) {
        report(call, text.c_str());
    } catch (const char* text) {
        report(call, text);
    } catch (...) {
        report(call, nullptr);
    }
}
