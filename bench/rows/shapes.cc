// Reading records of unusual shapes through each interface, from its start to its end.
#include <cstdlib>
#include <semaphore>

#include "absl/strings/str_format.h"
#include "fixtures.h"
#include "inlog/streams.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr const char* kTook = "ms";

struct Shape {
  size_t records = 0;
  size_t value_bytes = 100;
  size_t headers = 0;
  int32_t partitions = 1;
};

void Fill(Bed& bed, const Shape& shape) {
  const std::string value(shape.value_bytes, 'v');
  Record record{.topic = kTopic, .value = value};
  record.headers.assign(shape.headers, {"header", "sixteen bytes..."});
  for (size_t i = 0; i < shape.records; ++i) {
    // Half of the records share one key.
    const std::string key = std::to_string(i % 2 == 0 ? 0 : i % 10'000);
    record.key = key;
    Must(bed.producer().Send(record));
  }
  Must(bed.producer().Flush());
}

void ByPoll(Bed& bed, const Shape& shape) {
  PollRecords(*NewReader(bed.engine(), shape.partitions), shape.records);
}

void ByListener(Bed& bed, const Shape& shape) {
  size_t read = 0;
  std::binary_semaphore finished(0);
  const auto handle = [&](const RecordView& /*record*/) {
    if (++read == shape.records) finished.release();
    return absl::OkStatus();
  };
  ListenerOptions options{.group = "group", .topics = {kTopic}};
  options.on_record = handle;
  const std::unique_ptr<Listener> listener =
      Must(Listener::Start(bed.engine(), std::move(options)));
  Require(finished.try_acquire_for(std::chrono::minutes(1)), "every record to be handled");
  Must(listener->Stop(absl::Minutes(1)));
}

void ByStreams(Bed& bed, const Shape& shape) {
  using Text = TypedTopic<std::string, std::string>;
  Admin& admin = bed.engine().admin();
  Must(admin.CreateTopic({.name = "out", .partitions = shape.partitions}));
  streams::Topology topology;
  topology.ReadStream(Text(kTopic)).To(Text("out"));
  const auto application = Must(streams::Application::Start(bed.engine(), topology, {.id = "b"}));
  Must(application->WaitUntilCaughtUp(absl::Minutes(1)));
  Offset written = 0;
  const TopicDescription out = Must(admin.DescribeTopic("out"));
  for (const PartitionDescription& partition : out.partitions) written += partition.offsets.end;
  Require(written >= static_cast<Offset>(shape.records), "every output");
}

void ByCommand(Bed& bed, const Shape& shape) {
  Must(bed.engine().Close());
  const std::string line = absl::StrFormat(
      "'%s' consume --dir '%s' --topic %s --from-beginning --timeout-ms 0 2>&1 >/dev/null | "
      "grep -q 'total of %d messages'",
      INLOG_PROGRAM, bed.directory(), kTopic, shape.records);
  Require(std::system(line.c_str()) == 0, "every record to be printed");
}

Row ShapeRow(const std::string& name, const std::string& title, const Shape& shape) {
  const auto by = [=](const char* interface, void (*read)(Bed&, const Shape&)) {
    const auto run = [=](benchmark::State& state) {
      Bed bed(Durability::kPowerLoss, shape.partitions);
      Fill(bed, shape);
      for (auto _ : state)
        state.counters[kTook] = TimeMicroseconds([&] { read(bed, shape); }) / 1e3;
    };
    return Contender{interface, 1, run};
  };
  return {.name = "shapes/" + name,
          .title = title,
          .contenders = {by("poll", ByPoll), by("listener", ByListener), by("streams", ByStreams),
                         by("inlog consume", ByCommand)},
          .comparisons = {{.figure = kTook, .of = "listener", .to = "poll"}}};
}

const Registration tiny(ShapeRow("tiny", "2 million records of 10 B",
                                 {.records = 2'000'000, .value_bytes = 10}));
const Registration huge(ShapeRow("huge", "50 records of 4 MiB",
                                 {.records = 50, .value_bytes = size_t{4} << 20}));
const Registration headers(ShapeRow("headers", "400,000 records with 20 headers",
                                    {.records = 400'000, .headers = 20}));
const Registration skewed(ShapeRow("skewed", "A million records in 256 partitions, half in one",
                                   {.records = 1'000'000, .partitions = 256}));

}  // namespace
}  // namespace inlog::bench
