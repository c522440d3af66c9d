// For the functors that include this header of Soufflé's to get the tables, and the standard headers that come with it.
// Draupnir generates no C++, so the classes through which a host runs a compiled program are not here.
#pragma once

#include <regex>
#include <set>
#include <sstream>
#include <tuple>

#include "souffle/SouffleFunctor.h"
#include "souffle/utility/MiscUtil.h"
