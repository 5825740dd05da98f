// Drawn topologies on real threads, in two instances that come and go while the input arrives.
#include <gtest/gtest.h>

#include "core/open.h"
#include "streams/drawn_query.h"
#include "stress/journal_disk.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

// The parameter is the seed.
using DrawnQueries = ::testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, DrawnQueries, ::testing::Range(2000, 2004));

TEST_P(DrawnQueries, GiveTheResultsOfABatch) {
  const DrawnQuery query(static_cast<uint64_t>(GetParam()));
  SCOPED_TRACE(query.topology().Describe());
  const TempDirectory directory;
  const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
  const auto engine = Must(internal::OpenEngine(
      {.directory = directory.path()},
      {.scheduler = scheduler, .disk = std::make_shared<JournalDisk>(scheduler)}));
  query.CreateTopics(engine->admin());
  const auto start = [&] {
    return Must(streams::Application::Start(*engine, query.topology(),
                                            {.id = "app",
                                             .threads = 2,
                                             .commit_interval = absl::Milliseconds(5),
                                             .max_idle = absl::Milliseconds(5)}));
  };
  const auto staying = start();
  std::unique_ptr<streams::Application> passing;
  const std::unique_ptr<Producer> producer = Must(engine->NewProducer());
  size_t written = 0;
  for (const DrawnQuery::Input& input : query.inputs()) {
    Must(DrawnQuery::Write(*producer, input));
    EXPECT_EQ(staying->Metrics().late_records, 0U);
    if (++written % 30 == 0) passing = passing == nullptr ? start() : nullptr;
  }
  Must(staying->WaitUntilCaughtUp(absl::Minutes(5)));
  query.ExpectResults(*engine);
}

}  // namespace
}  // namespace inlog::test
