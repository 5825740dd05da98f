// A fixture for tests of what can be done with a real directory from outside its engine.
#pragma once

#include <filesystem>
#include <map>

#include "support/engine_fixture.h"

namespace inlog {

inline void PrintTo(const Finding& finding, std::ostream* out) {
  *out << "broker " << finding.broker << ": " << finding.message;
}

}  // namespace inlog

namespace inlog::test {

// Polls `holds` until it does, for another engine or process. False after half a minute.
bool Eventually(const std::function<bool()>& holds);

std::string ReadBytes(const std::filesystem::path& path);
void WriteBytes(const std::filesystem::path& path, const std::string& bytes);
// Inverts the bits of one byte.
void FlipByte(const std::filesystem::path& path, size_t position);
// Every file below `directory` with its contents, by relative path.
std::map<std::string, std::string> FilesIn(const std::filesystem::path& directory);

// One batch for each value.
void AppendEach(Engine& engine, const TopicPartition& partition, const Strings& values);
std::unique_ptr<Consumer> ReaderOf(Engine& engine, const TopicPartition& partition);
Strings ValuesIn(Engine& engine, const TopicPartition& partition);
// Waits for that many values.
Strings Take(Consumer& consumer, size_t count);

class DirectoryTest : public ::testing::Test {
 protected:
  // The size of a batch of one record, whose value has one byte.
  static constexpr size_t kBatchBytes = 69;

  std::unique_ptr<Engine> Open(EngineOptions options = {}) const;
  std::unique_ptr<Engine> OpenReadOnly() const { return Open({.read_only = true}); }
  // Of t-0.
  std::string SegmentFile(Offset base, const std::string& suffix = ".log",
                          BrokerId broker = 1) const;

  const TopicPartition t0_{"t", 0};
  TempDirectory temp_;
  std::string directory_ = temp_ / "data";
};

}  // namespace inlog::test
