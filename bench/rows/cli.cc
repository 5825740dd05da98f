// The `inlog` program from start to exit, its closing sync included, on plain and JSON lines.
// Kafka Connect takes part only beside a broker, as under tools/conformance.
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_format.h"
#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr size_t kLines = 3'000'000;

// 100 bytes of JSON, whose quotes JSON lines must escape.
constexpr char kText[] = R"({"order":%08d,"customer":"c-%06d","state":"paid","note":"%035d"})";
constexpr char kJsonLine[] =
    R"({"topic":"bench","partition":0,"offset":0,"timestamp":1700000000000,"key":null,"value":)"
    R"("{\"order\":1%07d,\"customer\":\"c-%06d\",\"state\":\"paid\",\"note\":\"%035d\"}","headers":[]})";

// A process-crash topic, and a file of lines for it.
class Workplace {
 public:
  explicit Workplace(bool json) : format_(json ? "jsonl" : "text") {
    Inlog("topics --create --config durability=process-crash > /dev/null");
    std::ofstream input(scratch_.path() + "/input");
    for (size_t i = 0; i < kLines; ++i) {
      input << (json ? absl::StrFormat(kJsonLine, i, i % 1000, i)
                     : absl::StrFormat(kText, i + 10'000'000, i % 1000, i))
            << '\n';
    }
    Require(input.flush().good(), "cannot write the input");
    Shell("sync input");
    WarmMemory(kLines * 120);
  }

  void Produce() const { Inlog("produce --format " + format_ + " < input"); }
  void Consume() const {
    Inlog("consume --from-beginning --timeout-ms 0 --format " + format_ + " > /dev/null 2> count");
  }
  void RequireAllConsumed() const {
    Shell(absl::StrFormat("grep -q 'total of %d messages' count", kLines));
  }
  void ConsumeToFile() const {
    Inlog("consume --from-beginning --timeout-ms 0 --format " + format_ + " > output 2> count");
    Shell("sync output");
  }

  void RunFileSource() const { Connect("connector.class=FileStreamSource\nfile=input\ntopic="); }
  void RunFileSink() const { Connect("connector.class=FileStreamSink\nfile=output\ntopics="); }
  void RequireAllWritten() const { Shell(absl::StrFormat("test $(wc -l < output) = %d", kLines)); }

  // The rates of Kafka Connect's source and sink.
  std::pair<double, double> RunKafkaConnect() const {
    Shell(absl::StrFormat("'%s' '%s' input > rates", KAFKA_CONNECT_SCRIPT, INLOG_PROGRAM));
    std::pair<double, double> rates;
    Require((std::ifstream(scratch_.path() + "/rates") >> rates.first >> rates.second).good(),
            "Kafka Connect gave no rates");
    return rates;
  }

 private:
  // `settings` lacks only the topic's name.
  void Connect(const char* settings) const {
    std::ofstream(scratch_.path() + "/settings") << "name=bench\nformat=" << format_ << '\n'
                                                 << settings << kTopic;
    Shell(absl::StrFormat("'%s' connect --dir data --once settings > /dev/null", INLOG_PROGRAM));
  }
  void Inlog(const std::string& words) const {
    Shell(absl::StrFormat("'%s' %s --dir data --topic %s", INLOG_PROGRAM, words, kTopic));
  }
  void Shell(const std::string& command) const {
    const std::string line = absl::StrFormat("cd '%s' && %s", scratch_.path(), command);
    Require(std::system(line.c_str()) == 0, command.c_str());
  }

  Scratch scratch_;
  std::string format_;
};

Row LinesRow(bool json) {
  const auto produce = [json](benchmark::State& state) {
    const Workplace place(json);
    for (auto _ : state) place.Produce();
    place.Consume();
    place.RequireAllConsumed();
    SetRate(state, kLines);
  };
  const auto consume = [json](benchmark::State& state) {
    const Workplace place(json);
    place.Produce();
    for (auto _ : state) place.Consume();
    place.RequireAllConsumed();
    SetRate(state, kLines);
  };
  const Bound must = AtLeast(json ? 1 : 3);
  return {
      .name = json ? "cli/jsonl" : "cli/lines",
      .title = json ? "inlog produce and consume, JSON lines of 100 B values, kProcessCrash"
                    : "inlog produce and consume, 100 B lines, kProcessCrash",
      .contenders = {{"produce", 1, produce}, {"consume", 1, consume}},
      .comparisons = {{.figure = kRate, .of = "produce", .must = must},
                      {.figure = kRate, .of = "consume", .must = must}},
  };
}

constexpr const char* kSourceRate = "source, M records/s";
constexpr const char* kSinkRate = "sink, M records/s";

Row ConnectorsRow(bool json) {
  using Step = void (Workplace::*)() const;
  const auto in_and_out = [json](Step in, Step out) {
    return [=](benchmark::State& state) {
      const Workplace place(json);
      for (auto _ : state) {
        state.counters[kSourceRate] = kLines / TimeMicroseconds([&] { (place.*in)(); });
        WarmMemory(kLines * 220);
        state.counters[kSinkRate] = kLines / TimeMicroseconds([&] { (place.*out)(); });
      }
      out == &Workplace::Consume ? place.RequireAllConsumed() : place.RequireAllWritten();
    };
  };
  Row row{
      .name = json ? "connect/jsonl" : "connect/lines",
      .title =
          absl::StrFormat("inlog connect --once against produce and consume, %s, kProcessCrash",
                          json ? "JSON lines" : "100 B lines"),
      .contenders = {{"inlog", 1, in_and_out(&Workplace::RunFileSource, &Workplace::RunFileSink)},
                     {"commands", 1, in_and_out(&Workplace::Produce, &Workplace::ConsumeToFile)},
                     {"to /dev/null", 1, in_and_out(&Workplace::Produce, &Workplace::Consume)}},
      .comparisons = {{.figure = kSourceRate, .to = "commands", .must = AtLeast(0.5)},
                      {.figure = kSinkRate, .to = "commands", .must = AtLeast(0.5)},
                      {.figure = kSinkRate, .to = "to /dev/null"}},
  };
  if (json || std::getenv("INLOG_KAFKA") == nullptr) return row;
  row.contenders.push_back({"Kafka Connect", 1, [](benchmark::State& state) {
                              const Workplace place(/*json=*/false);
                              for (auto _ : state) {
                                const auto [source, sink] = place.RunKafkaConnect();
                                state.counters[kSourceRate] = source;
                                state.counters[kSinkRate] = sink;
                              }
                            }});
  for (const char* figure : {kSourceRate, kSinkRate})
    row.comparisons.push_back({.figure = figure, .to = "Kafka Connect", .must = AtLeast(5)});
  return row;
}

const Registration connect_lines(ConnectorsRow(/*json=*/false));
const Registration connect_jsonl(ConnectorsRow(/*json=*/true));
const Registration lines(LinesRow(/*json=*/false));
const Registration jsonl(LinesRow(/*json=*/true));

}  // namespace
}  // namespace inlog::bench
