// JSON keys and values. Optional: only a program that includes this needs nlohmann/json.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "inlog/serde.h"

namespace inlog {

// The deepest nesting that JsonSerde accepts. Copying or printing a document is recursive, so a
// deeper document could overflow the stack.
inline constexpr int kJsonDepthMax = 256;

namespace internal {

inline absl::Status CheckJsonDepth(const nlohmann::json& json, Reason reason, int depth = 0) {
  if (!json.is_structured()) return absl::OkStatus();
  if (depth == kJsonDepthMax) {
    return MakeError(reason,
                     "the JSON is nested more than " + std::to_string(kJsonDepthMax) + " deep");
  }
  for (const nlohmann::json& child : json) {
    absl::Status checked = CheckJsonDepth(child, reason, depth + 1);
    if (!checked.ok()) return checked;
  }
  return absl::OkStatus();
}

// The JSON pointer to the first number in `json` that is NaN or infinite.
inline std::optional<std::string> FindNotFinite(const nlohmann::json& json) {
  if (json.is_number_float() && !std::isfinite(json.get<double>())) return "";
  if (!json.is_structured()) return std::nullopt;
  for (const auto& item : json.items()) {
    if (const auto below = FindNotFinite(item.value())) return "/" + item.key() + *below;
  }
  return std::nullopt;
}

// Whether a C++ cast changed the number or boolean `stored` into the number `decoded`. Any other
// change is taken to be the deliberate work of a from_json.
inline bool WasNarrowed(const nlohmann::json& stored, const nlohmann::json& decoded) {
  if (!decoded.is_number()) return false;
  if (stored.is_boolean()) return true;
  if (!stored.is_number()) return false;
  if (decoded.is_number_float()) return !std::isfinite(decoded.get<double>());
  if (stored.is_number_float()) return stored.get<long double>() != decoded.get<long double>();
  const auto is_negative = [](const nlohmann::json& json) { return json.get<double>() < 0; };
  const uint64_t changed_bits = stored.get<uint64_t>() ^ decoded.get<uint64_t>();
  if (changed_bits == 0) return is_negative(stored) != is_negative(decoded);
  return changed_bits % 256 == 0;  // A cast keeps at least the lowest byte.
}

// Compares what was stored with what the decoded object would store. Returns the JSON pointer to
// the first number that did not fit, followed by what became of it.
inline std::optional<std::string> FindNarrowed(const nlohmann::json& stored,
                                               const nlohmann::json& decoded) {
  if (WasNarrowed(stored, decoded)) return " is " + stored.dump();
  if (!stored.is_structured() || stored.type() != decoded.type()) return std::nullopt;
  size_t index = 0;
  for (auto item = stored.begin(); item != stored.end() && index < decoded.size(); ++item) {
    const auto twin = stored.is_object() ? decoded.find(item.key())
                                         : decoded.begin() + static_cast<ptrdiff_t>(index++);
    if (twin == decoded.end()) continue;
    if (const auto below = FindNarrowed(*item, *twin))
      return "/" + (stored.is_object() ? item.key() : std::to_string(index - 1)) + *below;
  }
  return std::nullopt;
}

// `rest` starts with a JSON pointer, which is empty for the whole document.
inline absl::Status JsonFieldError(Reason reason, const std::string& rest) {
  return MakeError(reason, (rest.starts_with('/') ? "the JSON field " : "the JSON value") + rest);
}

}  // namespace internal

// Compact UTF-8 JSON, for nlohmann::json itself or any type with to_json and from_json. Text that
// is not UTF-8 is an error in both directions. So is a number that the other side cannot hold: NaN
// or infinity in JSON, and 300, -1, 19.99 or `true` in a uint8_t. The error names the field.
template <typename T = nlohmann::json>
Serde<T> JsonSerde() {
  return MakeSerde<T>(
      [](const T& value) -> absl::StatusOr<std::string> {
        const nlohmann::json& json = value;
        absl::Status checked = internal::CheckJsonDepth(json, Reason::kInvalidArgument);
        if (!checked.ok()) return checked;
        if (const auto field = internal::FindNotFinite(json)) {
          return internal::JsonFieldError(Reason::kInvalidArgument,
                                          *field + " is NaN or infinite, which JSON cannot hold");
        }
        try {
          return json.dump();
        } catch (const nlohmann::json::exception& error) {
          return MakeError(Reason::kInvalidArgument, error.what());
        }
      },
      [](std::string_view bytes) -> absl::StatusOr<T> {
        try {
          nlohmann::json json = nlohmann::json::parse(bytes);
          absl::Status checked = internal::CheckJsonDepth(json, Reason::kUndecodable);
          if (!checked.ok()) return checked;
          if constexpr (std::is_same_v<T, nlohmann::json>) {
            absl::StatusOr<T> result;
            result.emplace(std::move(json));
            return result;
          } else {
            T value = json.get<T>();
            // nlohmann casts numbers without checking them, so compare after the fact.
            if (const auto field = internal::FindNarrowed(json, nlohmann::json(value))) {
              return internal::JsonFieldError(Reason::kUndecodable,
                                              *field + ", which does not fit its C++ type");
            }
            return value;
          }
        } catch (const nlohmann::json::exception& error) {
          return MakeError(Reason::kUndecodable, error.what());
        }
      });
}

template <>
struct DefaultSerde<nlohmann::json> {
  static Serde<nlohmann::json> Get() { return JsonSerde(); }
};

}  // namespace inlog
