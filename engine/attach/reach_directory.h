// Gets access to a directory that another process may hold: by locking it, by asking for it, or by
// attaching to its holder.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "attach/protocol.h"
#include "env/channel.h"

namespace inlog::internal {

struct DirectoryRequest {
  // Absolute.
  std::string directory{};
  bool may_hold = true;
  bool may_attach = false;
  // Whether to ask a holder to hand the directory over.
  bool asks = false;
  // How long to wait for a holder that keeps the directory, and that cannot be attached to.
  absl::Duration lock_timeout{};
  // How long to wait for a holder that should answer, and does not.
  absl::Duration silence_max = AttachOptions().timeout;
  // Until then the directory is left to another process, which has asked for it.
  Instant hold_not_before{};
};

// A session that the holder has accepted.
struct GreetedSession {
  std::shared_ptr<Channel> notices{};
  int64_t id = 0;
  // Such as "process 4242 (orders)".
  std::string holder{};
};

// Calls `lock` while the directory is free, until that gives anything but kDirectoryLocked. Returns
// nothing if `lock` succeeded, and otherwise the session with the holder.
absl::StatusOr<std::optional<GreetedSession>> ReachDirectory(
    Scheduler& scheduler, Sockets& sockets, const DirectoryRequest& request,
    absl::FunctionRef<absl::Status()> lock);

// Starts a channel, and returns its session. Fails with the holder's refusal, with
// DeadlineExceeded, or as ChannelEnded() if there is no answer.
absl::StatusOr<int64_t> SayHello(Channel& channel, const Hello& hello, Scheduler& scheduler,
                                 Instant deadline);

absl::Status HolderIsSilent(const std::string& holder, const std::string& directory,
                            absl::Duration silence);

}  // namespace inlog::internal
