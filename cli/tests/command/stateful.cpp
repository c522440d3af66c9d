// The functors of `stateful.rs`.

#include <stdexcept>
#include <thread>

#include "souffle/SouffleInterface.h"

using namespace souffle;

#define FUNCTOR(name, ...) \
    extern "C" RamDomain name([[maybe_unused]] SymbolTable* symbols, [[maybe_unused]] RecordTable* records, __VA_ARGS__)

FUNCTOR(cons, RamDomain list, RamDomain item) { return records->pack({item, list}); }

FUNCTOR(length, RamDomain list) { return list == 0 ? 0 : 1 + length(symbols, records, records->unpack(list, 2)[1]); }

FUNCTOR(first, RamDomain list) { return records->unpack(list, 2)[0]; }

// Holds all references until it has the last.
FUNCTOR(spell, RamDomain list) {
    std::vector<const std::string*> texts;
    for (; list != 0; list = records->unpack(list, 2)[1]) texts.push_back(&symbols->decode(records->unpack(list, 2)[0]));
    std::string joined;
    for (auto text : texts) joined += *text;
    return symbols->encode(joined);
}

// Compares with ids that it has kept from its first call.
FUNCTOR(is_a, RamDomain list) {
    static const RamDomain wanted = records->pack({symbols->encode("a"), 0});
    return list == wanted;
}

FUNCTOR(scale, RamDomain record) {
    const RamDomain* fields = records->unpack(record, 4);
    RamDomain text = symbols->unsafeEncode(symbols->unsafeDecode(fields[3]) + "!");
    RamDomain inverted = ramBitCast(~ramBitCast<RamUnsigned>(fields[1]));
    return pack(*records, Tuple<RamDomain, 4>{-2 * fields[0], inverted, ramBitCast(ramBitCast<RamFloat>(fields[2]) / 2), text});
}

// The branches, in the order of their names, are Add {left, right}, Hole {} and Value {number}.
FUNCTOR(mirror, RamDomain tree) {
    const RamDomain* branch = records->unpack(tree, 2);
    if (branch[0] == 1) return branch[1] == records->pack(nullptr, 0) ? tree : -1;
    if (branch[0] == 2) return records->pack({2, -branch[1]});
    const RamDomain* sides = records->unpack(branch[1], 2);
    return records->pack({0, records->pack({mirror(symbols, records, sides[1]), mirror(symbols, records, sides[0])})});
}

FUNCTOR(successor, RamDomain value) { return value + 1; }

FUNCTOR(hull, RamDomain one, RamDomain other) {
    const RamDomain *a = records->unpack(one, 2), *b = records->unpack(other, 2);
    return records->pack({std::min(a[0], b[0]), std::max(a[1], b[1])});
}

FUNCTOR(digits, RamDomain a, RamDomain b, RamDomain c, RamDomain d, RamDomain e, RamDomain f, RamDomain g) {
    if (g < 0) throw std::range_error("a negative digit");
    return (((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g;
}

FUNCTOR(look_up, RamDomain) {
    bool had = symbols->weakContains("novel");
    std::pair<RamDomain, bool> entered;
    std::thread([&] { entered = symbols->findOrInsert("novel"); }).join();
    return !had && entered.second && symbols->weakContains("novel") && symbols->findOrInsert("novel") == std::pair(entered.first, false);
}

FUNCTOR(misbehave, RamDomain how) {
    switch (how) {
    case 0: throw std::runtime_error("out of luck");
    case 1: throw 7;
    case 2: return symbols->decode(123456789).size();
    case 3: return records->unpack(0, 2)[0];
    case 4: return records->unpack(records->pack({1, 2, 3}), 2)[0];
    case 5: return -5;
    case 6: return records->pack({987654321, 0});
    default:
        try {
            symbols->decode(-1);
        } catch (...) {
        }
        return 0;
    }
}

extern "C" RamSigned parse(const char* text) { return std::stoi(text); }
