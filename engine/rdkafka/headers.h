#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/record.h"
#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

// Stands behind rd_kafka_headers_t. It owns its bytes, since each must be followed by a zero.
class Headers : public Opaque<Headers, rd_kafka_headers_t> {
 public:
  struct Entry {
    std::string name;
    std::optional<std::string> value;
  };

  Headers() = default;
  explicit Headers(const HeadersView& stored);

  // Valid until this object changes.
  std::vector<Header> Views() const;
  size_t bytes() const;

  // Clients keep pointers to names and values while they add more, so an entry must never move.
  std::vector<std::shared_ptr<const Entry>> entries;
};

}  // namespace inlog::internal::rdkafka
