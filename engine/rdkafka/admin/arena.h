#pragma once

#include <memory>
#include <string>
#include <vector>

#include "rdkafka/admin/node.h"

namespace inlog::internal::rdkafka {

// One of the header's public structures, together with everything that it points to.
template <typename Fields>
class WithArena : public Fields {
 public:
  WithArena() : Fields{} {}
  static void Destroy(const Fields* fields) { delete static_cast<const WithArena*>(fields); }

  // Returns the elements of a vector or a string, which now live as long as this object.
  template <typename Elements>
  auto* Keep(Elements elements) {
    const auto kept = std::make_shared<Elements>(std::move(elements));
    kept_.push_back(kept);
    return kept->data();
  }
  template <typename Elements, typename Pointer>
  void Keep(Elements elements, Pointer& pointer, int& count) {
    count = static_cast<int>(elements.size());
    pointer = Keep(std::move(elements));
  }
  rd_kafka_metadata_broker KeepBroker(BrokerId broker) {
    return {.id = broker, .host = Keep(HostOf(broker)), .port = kBrokerPort};
  }

 private:
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace inlog::internal::rdkafka
