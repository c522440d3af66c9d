// All that a `stateful` functor needs. This header is Draupnir's, with the name of Soufflé's.
#pragma once

#include "souffle/RecordTable.h"
#include "souffle/SymbolTable.h"
