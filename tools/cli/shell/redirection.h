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
  // Closes `source`. If that is negative, errno says why, and `failure` what failed.
  absl::Status Replace(int stream, int source, const std::string& failure);

  // Each stream with a copy of what it was.
  std::vector<std::pair<int, int>> saved_;
};

}  // namespace inlog::cli
