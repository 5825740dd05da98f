// The implementations of env/ on which each contract test runs.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <ostream>
#include <string>

#include "env/env.h"
#include "support/temp_directory.h"

namespace inlog::test {

enum class Backend {
  kReal,            // Threads, files and RocksDB.
  kSimulated,       // The baton, the in-memory disk and the journal store.
  kMemoryThreaded,  // The same disk and store on real threads, as in TestCluster.
};

void PrintTo(Backend backend, std::ostream* out);

std::shared_ptr<Scheduler> NewBaton(uint64_t seed);

class BackendTest : public ::testing::TestWithParam<Backend> {
 protected:
  BackendTest();

  Scheduler& scheduler() const { return *scheduler_; }
  internal::Disk& disk() const { return *disk_; }
  // A path inside a directory that is empty at first.
  std::string Path(std::string_view name = {}) const;

  std::shared_ptr<Scheduler> scheduler_;
  std::shared_ptr<internal::Disk> disk_;

 private:
  std::optional<TempDirectory> directory_;
};

#define INLOG_ON_EVERY_BACKEND(suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(                                                                \
      , suite,                                                                             \
      ::testing::Values(::inlog::test::Backend::kReal, ::inlog::test::Backend::kSimulated, \
                        ::inlog::test::Backend::kMemoryThreaded),                          \
      ::testing::PrintToStringParamName())

}  // namespace inlog::test
