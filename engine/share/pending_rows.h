// The rows of a share group that have changed and are not stored yet.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inlog/store.h"

namespace inlog::internal {

// The group's memory is the truth, and its rows follow. So the rows of a write that fails go into
// the next write, unless they have changed again. The group's lock guards it.
class PendingRows {
 public:
  bool empty() const { return waiting_.empty(); }
  void Add(StoreWrite write) { waiting_[std::move(write.key)] = std::move(write.value); }

  // As in RowSource.
  void Collect(std::vector<StoreWrite>& writes) {
    for (auto& [key, value] : std::exchange(waiting_, {}))
      writes.push_back(writing_.emplace_back(StoreWrite{key, std::move(value)}));
  }
  void NoteWritten(const absl::Status& written) {
    for (; !writing_.empty(); writing_.pop_back()) {
      if (!written.ok()) waiting_.try_emplace(writing_.back().key, writing_.back().value);
    }
  }

 private:
  std::map<std::string, std::optional<std::string>> waiting_;
  std::vector<StoreWrite> writing_;
};

}  // namespace inlog::internal
