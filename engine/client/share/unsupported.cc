// What a Cluster without share groups, such as the one for Kafka, answers.
#include "base/errors.h"
#include "inlog/cluster.h"

namespace inlog {
namespace {

absl::Status NoShareGroups(std::string_view call) {
  return internal::Error(Reason::kUnsupported,
                         "%s is not supported by this cluster: only an engine has share groups",
                         call);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ShareConsumer>> Cluster::NewShareConsumer(
    const ShareConsumerOptions& /*options*/) {
  return NoShareGroups("NewShareConsumer");
}

absl::Status Producer::AddAccepted(ShareConsumer& /*consumer*/,
                                   std::span<const ShareRecord> /*records*/) {
  return NoShareGroups("AddAccepted");
}

absl::StatusOr<std::vector<std::string>> Admin::ListShareGroups() {
  return NoShareGroups("ListShareGroups");
}

absl::StatusOr<ShareGroupDescription> Admin::DescribeShareGroup(std::string_view /*group*/) {
  return NoShareGroups("DescribeShareGroup");
}

absl::StatusOr<std::vector<ShareRecordDescription>> Admin::ListShareRecords(
    std::string_view /*group*/, const ShareRecordFilter& /*filter*/, size_t /*limit*/) {
  return NoShareGroups("ListShareRecords");
}

absl::StatusOr<int64_t> Admin::ResolveParked(std::string_view /*group*/,
                                             const ShareRecordFilter& /*filter*/,
                                             ParkedAction /*action*/) {
  return NoShareGroups("ResolveParked");
}

absl::StatusOr<std::vector<CommittedOffset>> Admin::ResetShareOffsets(
    std::string_view /*group*/, const OffsetReset& /*reset*/) {
  return NoShareGroups("ResetShareOffsets");
}

absl::Status Admin::DeleteShareOffsets(std::string_view /*group*/, std::string_view /*topic*/) {
  return NoShareGroups("DeleteShareOffsets");
}

absl::Status Admin::DeleteShareGroup(std::string_view /*group*/) {
  return NoShareGroups("DeleteShareGroup");
}

}  // namespace inlog
