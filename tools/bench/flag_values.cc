#include "bench/flag_values.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace inlog::load {
namespace {

using Words = std::vector<std::string>;

void Spell(const std::string& name, const bool* given, Words& words) {
  if (*given) words.push_back(name);
}
template <typename Value>
void Spell(const std::string& name, const std::optional<Value>* value, Words& words) {
  if (*value) words.push_back(absl::StrCat(name, " ", **value));
}
void Spell(const std::string& name, const std::optional<absl::Duration>* value, Words& words) {
  if (*value) words.push_back(absl::StrCat(name, " ", absl::FormatDuration(**value)));
}
void Spell(const std::string& name, const Words* values, Words& words) {
  for (const std::string& value : *values) words.push_back(absl::StrCat(name, " ", value));
}

template <typename Value>
void Overlay(const Value* from, Value* onto) {
  if (*from) *onto = *from;
}
void Overlay(const Words* from, Words* onto) {
  onto->insert(onto->end(), from->begin(), from->end());
}

}  // namespace

std::string SpellFlags(const std::vector<cli::Flag>& flags) {
  Words words;
  for (const cli::Flag& flag : flags) {
    const std::string name = flag.name.substr(0, flag.name.find(','));
    std::visit([&](const auto* target) { Spell(name, target, words); }, flag.target);
  }
  return absl::StrJoin(words, " ");
}

void OverlayFlags(const std::vector<cli::Flag>& from, const std::vector<cli::Flag>& onto) {
  for (size_t i = 0; i < from.size(); ++i) {
    std::visit([&](auto* target) { Overlay(target, std::get<decltype(target)>(onto[i].target)); },
               from[i].target);
  }
}

}  // namespace inlog::load
