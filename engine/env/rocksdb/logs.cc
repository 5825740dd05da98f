// The format is LevelDB's. A file is a run of 32 KiB blocks, and a record is one or more fragments,
// each within one block:
//
//   u32 masked CRC-32C of the type and the bytes   u16 length   u8 type   the bytes
//
// The numbers are little-endian. A block's last few bytes are zeros if no header fits in them.
#include "env/rocksdb/logs.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/errors.h"
#include "env/files.h"
#include "format/crc32c.h"

namespace inlog::internal {
namespace {

constexpr size_t kLogBlockBytes = size_t{32} << 10;
constexpr size_t kFragmentHeaderBytes = 7;

enum class FragmentType : uint8_t { kWhole = 1, kFirst, kMiddle, kLast };

struct Fragment {
  FragmentType type;
  size_t end;

  bool starts_record() const { return type <= FragmentType::kFirst; }
  bool ends_record() const { return type == FragmentType::kWhole || type == FragmentType::kLast; }
};

uint32_t LittleEndian(std::string_view bytes) {
  uint32_t number = 0;
  for (size_t i = bytes.size(); i > 0; --i)
    number = (number << 8) | static_cast<uint8_t>(bytes[i - 1]);
  return number;
}

// Nothing unless a sound fragment starts at `position`.
std::optional<Fragment> FragmentAt(std::string_view file, size_t position) {
  const std::string_view bytes =
      file.substr(position, kLogBlockBytes - (position % kLogBlockBytes));
  if (bytes.size() < kFragmentHeaderBytes) return std::nullopt;
  const auto type = static_cast<FragmentType>(bytes[6]);
  const size_t length = LittleEndian(bytes.substr(4, 2));
  if (type < FragmentType::kWhole || type > FragmentType::kLast ||
      length > bytes.size() - kFragmentHeaderBytes) {
    return std::nullopt;
  }
  const uint32_t masked = std::rotr(Crc32c(bytes.substr(6, 1 + length)), 15) + 0xa282ead8U;
  if (masked != LittleEndian(bytes.substr(0, 4))) return std::nullopt;
  return Fragment{type, position + kFragmentHeaderBytes + length};
}

bool IsWriteAheadLog(std::string_view name) { return name.ends_with(".log"); }

// In the order of their numbers, which can outgrow their six digits.
struct ByFileNumber {
  bool operator()(const std::string& a, const std::string& b) const {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  }
};

class LogChecker {
 public:
  LogChecker(Disk& disk, const std::string& directory) : disk_(disk), directory_(directory) {}

  absl::StatusOr<RocksDbLogs> Run() {
    // Read the lengths before the files, because a running owner only makes the files longer.
    INLOG_ASSIGN_OR_RETURN(result_.synced, SyncedLengths::Read(disk_, directory_));
    INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk_.List(directory_));
    std::set<std::string, ByFileNumber> logs;
    for (const DirectoryEntry& entry : entries) {
      present_.insert(entry.name);
      if (IsWriteAheadLog(entry.name)) logs.insert(entry.name);
      result_.exists |= entry.name == "CURRENT" || entry.name.ends_with(".sst");
    }
    for (const auto& [name, length] : result_.synced.value_or(SyncedLengths::Files())) {
      if (IsWriteAheadLog(name)) logs.insert(name);
    }
    result_.exists |= !logs.empty();
    if (!result_.exists) return result_;
    INLOG_RETURN_IF_ERROR(CheckManifest());
    // RocksDB removes a log after a record in the MANIFEST says that it is no longer needed.
    // Lengths from before that record, as in an older copy of SYNCED, still list the log.
    while (lengths_are_behind_ && logs.size() > 1 && !present_.contains(*logs.begin()))
      logs.erase(logs.begin());
    for (const std::string& name : logs) INLOG_RETURN_IF_ERROR(CheckWriteAheadLog(name));
    if (result_.synced)
      std::erase_if(*result_.synced,
                    [&](const auto& file) { return !present_.contains(file.first); });
    return result_;
  }

 private:
  std::string PathOf(std::string_view name) const { return JoinPath(directory_, name); }

  absl::Status Missing(std::string_view name) const {
    return Error(Reason::kCorruption, "%s is missing", PathOf(name));
  }

  SyncedLength SyncedLengthOf(const std::string& name) const {
    return result_.synced && result_.synced->contains(name) ? result_.synced->at(name)
                                                            : SyncedLength();
  }

  absl::StatusOr<RecordScan> Scan(const std::string& name) const {
    INLOG_ASSIGN_OR_RETURN(const std::string bytes, ReadIfPresent(disk_, PathOf(name)));
    return ScanRocksDbLog(bytes);
  }

  absl::Status CheckManifest() {
    INLOG_ASSIGN_OR_RETURN(const std::string current, ReadIfPresent(disk_, PathOf("CURRENT")));
    const std::string name = current.substr(0, current.size() - 1);
    if (!present_.contains("CURRENT")) {
      result_.manifest_damage = Missing("CURRENT");
    } else if (!current.ends_with('\n') || !name.starts_with("MANIFEST-") ||
               !present_.contains(name)) {
      result_.manifest_damage = Error(Reason::kCorruption, "%s names %s, and there is no such file",
                                      PathOf("CURRENT"), Quoted(name));
    } else {
      INLOG_ASSIGN_OR_RETURN(RecordScan scan, Scan(name));
      // Several of its records can share a sync, so a power cut can tear one and keep the next.
      if (result_.synced) scan.has_later_record = false;
      result_.manifest_damage = scan.Check(PathOf(name), SyncedLengthOf(name));
      result_.sound_bytes[name] = scan.sound_bytes;
      lengths_are_behind_ = scan.sound_bytes > SyncedLengthOf(name).bytes;
    }
    return absl::OkStatus();
  }

  absl::Status CheckWriteAheadLog(const std::string& name) {
    INLOG_ASSIGN_OR_RETURN(const RecordScan scan, Scan(name));
    const SyncedLength synced = SyncedLengthOf(name);
    if (!result_.log_damage.ok()) {
      result_.sound_bytes[name] = 0;
      result_.lacks_only_last_write &= scan.sound_bytes == 0 && synced.bytes == 0;
      return absl::OkStatus();
    }
    const bool present = present_.contains(name);
    result_.sound_bytes[name] = scan.sound_bytes;
    result_.log_damage =
        present || synced.bytes == 0 ? scan.Check(PathOf(name), synced) : Missing(name);
    result_.lacks_only_last_write =
        !result_.log_damage.ok() && present && scan.LacksOnlyLastWrite(synced);
    return absl::OkStatus();
  }

  Disk& disk_;
  const std::string& directory_;
  std::set<std::string> present_;
  bool lengths_are_behind_ = false;
  RocksDbLogs result_;
};

}  // namespace

bool IsRocksDbLog(std::string_view name) {
  return IsWriteAheadLog(name) || name.starts_with("MANIFEST-");
}

RecordScan ScanRocksDbLog(std::string_view file) {
  RecordScan scan;
  size_t position = 0;
  for (bool within_record = false; position < file.size();) {
    const size_t block_left = kLogBlockBytes - (position % kLogBlockBytes);
    if (block_left < kFragmentHeaderBytes) {
      position += block_left;
      continue;
    }
    const std::optional<Fragment> fragment = FragmentAt(file, position);
    if (!fragment || fragment->starts_record() == within_record) break;
    position = fragment->end;
    within_record = !fragment->ends_record();
    if (!within_record) scan.sound_bytes = position;
  }
  for (; position < file.size() && !scan.has_later_record; ++position) {
    const std::optional<Fragment> fragment = FragmentAt(file, position);
    scan.has_later_record = fragment && fragment->starts_record();
  }
  return scan;
}

absl::StatusOr<RocksDbLogs> CheckRocksDbLogs(Disk& disk, const std::string& directory) {
  return LogChecker(disk, directory).Run();
}

}  // namespace inlog::internal
