#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "inlog/cluster.h"

namespace inlog::cli {

// Remembers the letters that were sent while an earlier one was still waiting.
//
// A group's offset can only say that every letter before it was sent. The others can be too many
// for a commit's metadata, so each is a record in a compacted topic, written in the transaction
// that sends the letter. Each dead-letter topic has its own ledger, so that no other run's open
// transaction can hide its records.
//
// Kafka deletes a group's offsets after a week without commits. So there the ledger also has, for
// each partition, the last letter before the group's offset.
class RedriveLedger {
 public:
  // The ledger of this dead-letter topic, which need not exist.
  static absl::StatusOr<RedriveLedger> Load(Admin& admin, Consumer& consumer,
                                            const TopicDescription& letters);

  const std::string& topic() const { return spec_.name; }
  // Whether a transaction was still open in the ledger, so that Has can miss a letter.
  bool incomplete() const { return incomplete_; }
  bool Has(const RecordView& letter) const;
  // Where to go on in a partition for which the group has no offset.
  absl::StatusOr<Offset> StartWithoutCommit(const TopicPartition& partition,
                                            Consumer& consumer) const;

  // These write in the producer's open transaction. If that fails, load the ledger again.
  absl::Status Add(const RecordView& letter, Admin& admin, Producer& producer);
  // Deletes the entries that a committed offset makes needless.
  absl::Status ForgetBefore(int32_t partition, Offset offset, Producer& producer);
  // Notes that this letter and all before it were sent, if the group's offset can expire.
  absl::Status NoteAllSentUpTo(const RecordView& letter, Admin& admin, Producer& producer);

 private:
  // A letter's partition and offset.
  using Place = std::pair<int32_t, Offset>;

  absl::Status Apply(const RecordView& entry);
  std::string IdentityOf(const RecordView& letter) const;
  absl::Status Write(Place place, const std::string& value, Admin& admin, Producer& producer);

  TopicSpec spec_;
  std::string letters_id_;
  bool offsets_expire_ = false;
  bool exists_ = false;
  bool incomplete_ = false;
  std::map<Place, std::string> identities_;
};

}  // namespace inlog::cli
