// JSON keys and values. Optional: only a program that includes this needs nlohmann/json.
#pragma once

#include <nlohmann/json.hpp>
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

}  // namespace internal

// Compact UTF-8 JSON, for nlohmann::json itself or any type with to_json and from_json. Text that
// is not UTF-8 is an error in both directions.
template <typename T = nlohmann::json>
Serde<T> JsonSerde() {
  return MakeSerde<T>(
      [](const T& value) -> absl::StatusOr<std::string> {
        const nlohmann::json& json = value;
        absl::Status checked = internal::CheckJsonDepth(json, Reason::kInvalidArgument);
        if (!checked.ok()) return checked;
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
            return json.get<T>();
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
