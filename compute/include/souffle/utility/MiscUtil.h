// For the functors that include this header of Soufflé's, and count on the standard headers that come with it.
#pragma once

#include <algorithm>
#include <cassert>
#include <chrono>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>
