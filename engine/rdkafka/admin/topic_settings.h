// Topic settings as programs for Kafka give them.
#pragma once

#include <optional>
#include <string>

#include "inlog/admin.h"

namespace inlog::internal::rdkafka {

// Kafka's way to say "durability": with 1, each write is synced before it is acknowledged.
inline constexpr const char* kFlushMessages = "flush.messages";

// Sets one of `settings`. Without a value, it gets the one in `defaults`, or else is removed. A
// setting that only Kafka has is dropped if it cannot change what a program reads. Another unknown
// one is kept, so that the engine refuses it by name.
void ApplySetting(const std::string& name, const std::optional<std::string>& value,
                  const Settings& defaults, Settings& settings);

// A program for Kafka does not know these settings, so it does not mean to reset them.
bool IsOnlyInInlog(const std::string& name);

}  // namespace inlog::internal::rdkafka
