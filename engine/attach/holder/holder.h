// What the sessions of one holder share.
#pragma once

#include <memory>

#include "attach/holder/gate.h"
#include "core/core.h"

namespace inlog::internal {

struct Holder {
  // The status with which a closing holder refuses a call.
  static absl::Status Leaving() {
    return Error(Reason::kDisconnected, "the process that holds the directory is closing it");
  }
  // Turns the error of an engine that is closing or has stopped into Leaving(). To the guest, its
  // own engine is still open.
  absl::Status ForGuest(const absl::Status& status) const {
    if (!absl::IsCancelled(status) || (!core->closing && core->runtime->status().ok()))
      return status;
    return WithMayBeWritten(Leaving(), MayBeWritten(status));
  }

  // It outlives every session.
  Engine& engine;
  const std::shared_ptr<Core> core;
  // Open transactions and running rebalance callbacks, which need further calls in order to end.
  Gate conversations{};
  Gate calls{};
};

}  // namespace inlog::internal
