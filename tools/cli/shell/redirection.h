#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace inlog::cli {

// Points standard input and output elsewhere, until it is destroyed.
class Redirection {
 public:
  Redirection() = default;
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection();

  absl::Status ReadFile(const std::string& path);
  absl::Status ReadText(std::string_view text);
  absl::Status WriteFile(const std::string& path);

 private:
  // Points `stream` at `source`, and closes `source`. If `source` is negative, returns an error
  // made from `failure` and errno.
  absl::Status Replace(int stream, int source, const std::string& failure);

  // Each redirected stream, with a duplicate of its original descriptor.
  std::vector<std::pair<int, int>> saved_;
};

}  // namespace inlog::cli
