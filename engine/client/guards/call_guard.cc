#include "client/guards/call_guard.h"

#include "client/contract.h"

namespace inlog::internal {

absl::Status CallGuard::status() const {
  return creator_.is_parent() ? creator_.Check() : stop_->status();
}

absl::Status CallGuard::CalledByAssignor() {
  return Misuse("an assignor may only look things up, because the cluster is waiting for it");
}

}  // namespace inlog::internal
