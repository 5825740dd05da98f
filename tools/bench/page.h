#pragma once

#include <string>

namespace inlog::load {

// A page that needs no network, and draws the JSON of a report or of a comparison.
std::string ToPage(const std::string& json);

}  // namespace inlog::load
