// The engine's member of a share group that works for one share consumer of a guest.
#pragma once

#include <atomic>
#include <memory>

#include "attach/protocol.h"
#include "client/share/share_session.h"

namespace inlog::internal {

// Safe to call from any thread.
class HostedShareConsumer final : public ShareCalls {
 public:
  explicit HostedShareConsumer(std::unique_ptr<ShareSession> session)
      : session_(std::move(session)) {}

  void Wake() { session_->Wake(); }
  // Leaves the group, and keeps a Subscribe that is in progress from joining it again.
  void End(bool died) {
    ended_ = true;
    session_->Leave(died);
  }

  absl::Status Subscribe(std::vector<std::string> topics) override {
    const absl::Status joined = session_->Subscribe(std::move(topics));
    if (ended_) session_->Leave(/*died=*/false);
    return joined;
  }
  absl::StatusOr<SharePage> Poll(absl::Duration timeout, SharePollOptions options) override {
    // This bounds the memory of one reply.
    options.max_records = std::min<size_t>(options.max_records, 1 << 16);
    INLOG_ASSIGN_OR_RETURN(const ShareRecords records, session_->Poll(timeout, options));
    SharePage page;
    EncodeIncoming(Records({records.begin(), records.end()}, {}), page.records);
    for (const ShareRecord& record : records) page.delivery_counts.push_back(record.delivery_count);
    return page;
  }
  absl::Status Acknowledge(std::vector<ShareAck> acks, bool durably) override {
    constexpr size_t kErrorBytesMax = 1024;
    for (ShareAck& ack : acks) ack.error.resize(std::min(ack.error.size(), kErrorBytesMax));
    return session_->Acknowledge(acks, durably);
  }
  absl::Status Leave() override {
    session_->Leave(/*died=*/false);
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<ShareSession> session_;
  std::atomic<bool> ended_{false};
};

}  // namespace inlog::internal
