#include "log/journal_format.h"

#include <algorithm>
#include <utility>

#include "format/crc32c.h"
#include "format/frame.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

// The first bit is set. It is never set in the size that starts a frame of format 1.
constexpr std::string_view kJournalMagic = "\xC9JNL";
constexpr size_t kJournalFieldsBytes = 24;
constexpr size_t kJournalHeaderBytes = kJournalFieldsBytes + 4;

struct JournalHeader {
  uint64_t salt = 0;
  uint32_t synced_bytes = 0;
  uint32_t body_bytes = 0;
  uint32_t body_crc = 0;
};

uint32_t JournalHeaderCrc(std::string_view fields, uint64_t position) {
  return Crc32c(fields) ^ static_cast<uint32_t>(position);
}

std::optional<JournalHeader> JournalHeaderAt(std::string_view file, size_t position) {
  WireReader in(file.substr(position));
  if (in.Raw(kJournalMagic.size()) != kJournalMagic) return std::nullopt;
  const JournalHeader header{in.Fixed<uint64_t>(), in.Fixed<uint32_t>(), in.Fixed<uint32_t>(),
                             in.Fixed<uint32_t>()};
  const auto crc = in.Fixed<uint32_t>();
  if (!in.ok() || crc != JournalHeaderCrc(file.substr(position, kJournalFieldsBytes), position))
    return std::nullopt;
  return header;
}

PartitionId TakeJournalKey(WireReader& in) {
  PartitionId log;
  for (uint8_t& byte : log.first.bytes) byte = in.Fixed<uint8_t>();
  log.second = in.Fixed<int32_t>();
  return log;
}

DecodedJournal DecodeJournalRecords(std::string_view file) {
  DecodedJournal journal;
  std::optional<uint64_t> salt;
  size_t first_bad = file.size();
  size_t synced_bytes = 0;
  for (size_t position = 0; position < file.size();) {
    const std::optional<JournalHeader> header = JournalHeaderAt(file, position);
    if (!header || header->salt != salt.value_or(header->salt)) {
      first_bad = std::min(first_bad, position);
      position = file.find(kJournalMagic, position + 1);
      continue;
    }
    salt = header->salt;
    synced_bytes = std::max<size_t>(synced_bytes, header->synced_bytes);
    WireReader body(file.substr(position + kJournalHeaderBytes, header->body_bytes));
    if (body.left() != header->body_bytes || Crc32c(body.rest()) != header->body_crc) {
      first_bad = std::min(first_bad, position);
    } else if (body.left() > 0) {
      journal.entries.push_back({TakeJournalKey(body), body.rest()});
    }
    position += kJournalHeaderBytes + header->body_bytes;
  }
  if (first_bad < synced_bytes) journal.damaged_at = first_bad;
  return journal;
}

// Each frame was synced before the next was written, so a bad frame before a sound one is damage.
DecodedJournal DecodeJournalFrames(std::string_view file) {
  DecodedJournal journal;
  std::optional<size_t> first_bad;
  for (WireReader in(file); in.left() > 0;) {
    const size_t position = file.size() - in.left();
    std::optional<WireReader> entries = TakeFrame(in);
    if (!entries) {
      first_bad = first_bad.value_or(position);
      continue;
    }
    journal.damaged_at = first_bad;
    while (entries->left() > 0)
      journal.entries.push_back({TakeJournalKey(*entries), entries->Text()});
  }
  return journal;
}

}  // namespace

void JournalEncoder::Add(const JournalEntry& entry) {
  WireWriter key;
  for (const uint8_t byte : entry.log.first.bytes) key.Fixed(byte);
  AddRecord(key.Fixed(entry.log.second).str(), entry.batches);
}

void JournalEncoder::NoteSynced() {
  synced_bytes_ = taken_bytes_;
  AddRecord("", "");
}

std::string JournalEncoder::Take() {
  taken_bytes_ += pending_.size();
  return std::exchange(pending_, {});
}

void JournalEncoder::AddRecord(std::string_view key, std::string_view batches) {
  const size_t start = pending_.size();
  pending_.append(kJournalHeaderBytes, '\0').append(key).append(batches);
  const std::string_view body = std::string_view(pending_).substr(start + kJournalHeaderBytes);
  WireWriter header;
  header.Raw(kJournalMagic).Fixed(salt_).Fixed(static_cast<uint32_t>(synced_bytes_));
  header.Fixed(static_cast<uint32_t>(body.size())).Fixed(Crc32c(body));
  header.Fixed(JournalHeaderCrc(header.str(), taken_bytes_ + start));
  pending_.replace(start, kJournalHeaderBytes, header.str());
}

DecodedJournal DecodeJournal(std::string_view file) {
  if (WireReader first(file); TakeFrame(first)) return DecodeJournalFrames(file);
  DecodedJournal journal = DecodeJournalRecords(file);
  // Format 1 is still possible, with damage in its first frame.
  if (journal.entries.empty() && !journal.damaged_at) return DecodeJournalFrames(file);
  return journal;
}

}  // namespace inlog::internal
