// A share consumer's membership of its group, in this engine or in the holder of the directory.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/client.h"
#include "inlog/share_consumer.h"
#include "share/share_ack.h"

namespace inlog::internal {

// The methods have the contracts of ShareConsumer's. Safe to call from any thread, with one Poll at
// a time.
class ShareSession {
 public:
  virtual ~ShareSession() = default;

  virtual absl::Status Subscribe(std::vector<std::string> topics) = 0;
  virtual absl::StatusOr<ShareRecords> Poll(absl::Duration timeout,
                                            const SharePollOptions& options) = 0;
  virtual void Wake() = 0;
  virtual absl::Status Acknowledge(const std::vector<ShareAck>& acks, bool durably) = 0;
  // `died` is for a member whose process has gone.
  virtual void Leave(bool died) = 0;
};

absl::Status CheckShareOptions(const ShareConsumerOptions& options);
MemberToken NewMemberToken(Scheduler& scheduler);

absl::StatusOr<std::unique_ptr<ShareSession>> NewShareSession(const Client& client,
                                                              ShareConsumerOptions options,
                                                              MemberToken token, bool in_guest);

// The ShareConsumer of any kind of engine. `context` is the one that the session belongs to.
std::unique_ptr<ShareConsumer> MakeShareConsumer(std::unique_ptr<ShareSession> session,
                                                 std::string group, MemberToken token,
                                                 std::shared_ptr<ClientContext> context);
// Fails with kMisuse unless `consumer` comes from MakeShareConsumer, and `records` from a poll.
absl::StatusOr<AcceptedRecords> AcceptedBy(ShareConsumer& consumer,
                                           std::span<const ShareRecord> records);
// Appends the acknowledgements of `records`, each like `model`. It extends the last one if it can.
absl::Status AddAcks(std::span<const ShareRecord> records, const ShareAck& model,
                     std::vector<ShareAck>& acks);

}  // namespace inlog::internal
