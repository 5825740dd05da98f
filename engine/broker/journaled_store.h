// A broker's copy of the metadata, whose frequent changes take the broker's commit path.
//
// Committed offsets, share groups and transactions' decisions become durable in the journal, where
// they share a sync with appends. They wait in memory, and reach the store itself with the next
// checkpoint or the next direct write. Every other change is a direct write.
//
// A change in the journal is the value of the VersionRow that it applies to, and then its writes.
// Opening replays the changes that continue from the store's version, so a change that is out of
// date can do no harm.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "broker/broker_services.h"
#include "inlog/store.h"

namespace inlog::internal {

// Where the metadata store lives within a broker's directory.
inline constexpr std::string_view kMetadataDirectoryName = "metadata";

// Safe to call from any thread. Every write that changes a row must also change the VersionRow.
class JournaledStore final : public Store, public std::enable_shared_from_this<JournaledStore> {
 public:
  // Opens the store, and durably adds what only the journal had. The caller has locked the
  // directory.
  static absl::StatusOr<std::shared_ptr<JournaledStore>> Open(const Env& env,
                                                              const std::string& broker_directory,
                                                              OpenMode mode);

  // For the broker's SharedJournal. The function can outlive this object, and then fails if changes
  // were left that only the journal has.
  SharedJournal::FlushMetadata Flusher();
  // Uses this broker's journal from now on, for as long as the broker runs.
  void Attach(const std::shared_ptr<BrokerServices>& services);

  absl::Status LossAtOpen() const override { return loss_; }
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override;
  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override;
  absl::Status Write(std::span<const StoreWrite> writes) override;

 private:
  JournaledStore(const Env& env, std::shared_ptr<DiskWatch> disk_watch,
                 std::unique_ptr<Store> base);

  absl::Status Replay(const std::string& broker_directory);
  absl::Status Flush();
  // These need `mutex_`.
  absl::Status WriteToJournal(std::span<const StoreWrite> writes);
  absl::Status WriteDirectly(std::span<const StoreWrite> writes);
  void Remember(std::span<const StoreWrite> writes);

  const Env& env_;
  const std::shared_ptr<DiskWatch> disk_watch_;
  const std::unique_ptr<Store> base_;
  absl::Status loss_;
  // Whether `unflushed_` has any row.
  const std::shared_ptr<std::atomic<bool>> relies_on_journal_ =
      std::make_shared<std::atomic<bool>>(false);

  // Guards all that follows.
  Mutex mutex_;
  std::weak_ptr<BrokerServices> services_;
  // The latest write to each key, of those that only the journal has.
  std::map<std::string, std::optional<std::string>> unflushed_;
  // Unset while it is not known.
  std::optional<VersionRow> version_;
  std::optional<Instant> last_commit_;
};

}  // namespace inlog::internal
