#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "inlog/streams/internal/erased.h"

namespace inlog::streams::internal {

inline std::vector<Header> HeadersOf(const Message& message) {
  return message.headers != nullptr && !message.headers->empty() ? message.headers->ToVector()
                                                                 : std::vector<Header>();
}

// Keeps the headers that a step makes, until its output has been sent.
class StepHeaders {
 public:
  // Both copy their argument.
  std::string_view Keep(std::string_view bytes) { return bytes_.emplace_back(bytes); }
  const HeadersView* Keep(std::span<const Header> headers);

  void Clear() {
    if (bytes_.empty()) return;
    bytes_.clear();
    views_.clear();
  }

 private:
  std::deque<std::string> bytes_;
  std::deque<HeadersView> views_;
};

}  // namespace inlog::streams::internal
