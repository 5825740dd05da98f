// Producing and consuming with each codec, against that codec alone on the same records.
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <random>

#include "absl/strings/str_format.h"
#include "fixtures.h"
#include "keyed.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr size_t kBatchRecords = 1000;
constexpr const char* kProduced = "produced, MB/s";
constexpr const char* kConsumed = "consumed, MB/s";

// Each returns the size of what it wrote. `out` is large enough.
struct BareCodec {
  const char* name;
  Compression compression;
  size_t batches;
  size_t (*compress)(std::string_view in, std::string& out);
  size_t (*expand)(std::string_view in, std::string& out);
};

template <auto kFunction>
size_t Zlib(std::string_view in, std::string& out) {
  uLongf size = out.size();
  Require(kFunction(reinterpret_cast<Bytef*>(out.data()), &size,
                    reinterpret_cast<const Bytef*>(in.data()), in.size()) == Z_OK,
          "zlib");
  return size;
}

uint8_t* IsalBytes(const char* bytes) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(bytes));
}

template <typename Stream>
void SetBuffers(Stream& stream, std::string_view in, std::string& out) {
  stream.next_in = IsalBytes(in.data());
  stream.avail_in = static_cast<uint32_t>(in.size());
  stream.next_out = IsalBytes(out.data());
  stream.avail_out = static_cast<uint32_t>(out.size());
}

size_t IgzipCompress(std::string_view in, std::string& out) {
  static isal_zstream stream;
  static std::array<uint8_t, ISAL_DEF_LVL1_DEFAULT> tables;
  isal_deflate_stateless_init(&stream);
  stream.level = 1;
  stream.level_buf = tables.data();
  stream.level_buf_size = static_cast<uint32_t>(tables.size());
  stream.gzip_flag = IGZIP_GZIP;
  stream.end_of_stream = 1;
  SetBuffers(stream, in, out);
  Require(isal_deflate_stateless(&stream) == COMP_OK, "igzip");
  return stream.total_out;
}

size_t IgzipExpand(std::string_view in, std::string& out) {
  static inflate_state state;
  isal_inflate_init(&state);
  state.crc_flag = ISAL_GZIP;
  SetBuffers(state, in, out);
  Require(isal_inflate_stateless(&state) == ISAL_DECOMP_OK, "igzip");
  return state.total_out;
}

template <auto kFunction>
size_t Lz4(std::string_view in, std::string& out) {
  return static_cast<size_t>(
      kFunction(in.data(), out.data(), static_cast<int>(in.size()), static_cast<int>(out.size())));
}

size_t SnappyCompress(std::string_view in, std::string& out) {
  size_t size = 0;
  snappy::RawCompress(in.data(), in.size(), out.data(), &size);
  return size;
}

size_t SnappyExpand(std::string_view in, std::string& out) {
  size_t size = 0;
  Require(snappy::GetUncompressedLength(in.data(), in.size(), &size) &&
              snappy::RawUncompress(in.data(), in.size(), out.data()),
          "snappy");
  return size;
}

size_t ZstdCompress(std::string_view in, std::string& out) {
  static ZSTD_CCtx* const context = ZSTD_createCCtx();
  return ZSTD_compressCCtx(context, out.data(), out.size(), in.data(), in.size(),
                           ZSTD_CLEVEL_DEFAULT);
}

size_t ZstdExpand(std::string_view in, std::string& out) {
  static ZSTD_DCtx* const context = ZSTD_createDCtx();
  return ZSTD_decompressDCtx(context, out.data(), out.size(), in.data(), in.size());
}

// Sixteen batches of orders as JSON, about 200 bytes each.
struct Orders {
  Orders() {
    std::mt19937 random(1);
    for (size_t batch = 0; batch < 16; ++batch) {
      std::vector<size_t> ends;
      std::string& text = texts.at(batch);
      for (size_t i = 0; i < kBatchRecords; ends.push_back(text.size()), ++i) {
        absl::StrAppendFormat(
            &text,
            R"({"order_id":"%08x-%04x","customer":"customer-%d","status":"%s","items":[{"sku":"SKU-%05d","quantity":%d,"price":%d.%02d}],"currency":"EUR","created":"2024-03-%02dT%02d:%02d:%02dZ"})",
            random(), random() % 65536, random() % 5000, random() % 3 == 0 ? "shipped" : "created",
            random() % 2000, 1 + (random() % 5), random() % 200, random() % 100,
            1 + (random() % 28), random() % 24, random() % 60, random() % 60);
      }
      for (size_t i = 0, start = 0; i < kBatchRecords; start = ends[i++]) {
        records.at(batch).push_back(
            {.topic = kTopic, .value = std::string_view(text).substr(start, ends[i] - start)});
      }
    }
  }

  double Bytes(size_t batches) const {
    size_t bytes = 0;
    for (size_t i = 0; i < batches; ++i) bytes += texts[i % 16].size();
    return static_cast<double>(bytes);
  }

  std::array<std::string, 16> texts;
  std::array<std::vector<Record>, 16> records;
};

void ThroughInlog(benchmark::State& state, const BareCodec& codec) {
  const Orders orders;
  Bed bed(Durability::kProcessCrash);
  const auto producer = Must(bed.engine().NewProducer({.compression = codec.compression}));
  const auto consumer = NewReader(bed.engine());
  WarmMemory(codec.batches * orders.texts[0].size() / 2);
  for (auto _ : state) {
    state.counters[kProduced] = orders.Bytes(codec.batches) / TimeMicroseconds([&] {
                                  for (size_t i = 0; i < codec.batches; ++i)
                                    Must(producer->AppendBatch(orders.records[i % 16]));
                                });
    state.counters[kConsumed] = orders.Bytes(codec.batches) / TimeMicroseconds([&] {
                                  for (size_t left = codec.batches * kBatchRecords; left > 0;)
                                    left -= Must(consumer->Poll(absl::Seconds(1))).size();
                                });
  }
}

void Alone(benchmark::State& state, const BareCodec& codec) {
  const Orders orders;
  std::string out(2 * orders.texts[0].size(), '\0');
  std::array<std::string, 16> compressed;
  for (size_t i = 0; i < 16; ++i)
    compressed[i] = out.substr(0, codec.compress(orders.texts[i], out));
  for (auto _ : state) {
    state.counters[kProduced] =
        orders.Bytes(codec.batches) / TimeMicroseconds([&] {
          for (size_t i = 0; i < codec.batches; ++i)
            benchmark::DoNotOptimize(codec.compress(orders.texts[i % 16], out));
        });
    state.counters[kConsumed] =
        orders.Bytes(codec.batches) / TimeMicroseconds([&] {
          for (size_t i = 0; i < codec.batches; ++i)
            Require(codec.expand(compressed[i % 16], out) == orders.texts[i % 16].size(),
                    "the text");
        });
  }
}

Row RowFor(const BareCodec& codec) {
  return {.name = std::string("compression/") + codec.name,
          .title = std::string("AppendBatch and Poll of 200-byte JSON records with ") + codec.name,
          .contenders = {{"inlog", 1, [=](benchmark::State& state) { ThroughInlog(state, codec); }},
                         {"codec", 1, [=](benchmark::State& state) { Alone(state, codec); }}},
          .comparisons = {{kProduced, "inlog", "codec", AtLeast(0.7)},
                          {kConsumed, "inlog", "codec", AtLeast(0.7)}}};
}

Row GzipRow() {
  Row row = RowFor({"gzip", Compression::kGzip, 400, IgzipCompress, IgzipExpand});
  for (Comparison& to_codec : row.comparisons) to_codec.goal = AtLeast(1);
  row.contenders.push_back(
      {"zlib", 1, [](benchmark::State& state) {
         Alone(state, {"zlib", Compression::kGzip, 32, Zlib<compress>, Zlib<uncompress>});
       }});
  row.comparisons.push_back({kProduced, "inlog", "zlib", AtLeast(5)});
  row.comparisons.push_back({kConsumed, "inlog", "zlib", AtLeast(2)});
  return row;
}

const Registration gzip(GzipRow());
const Registration snappy_row(RowFor({"snappy", Compression::kSnappy, 400, SnappyCompress,
                                      SnappyExpand}));
const Registration lz4(RowFor({"lz4", Compression::kLz4, 400, Lz4<LZ4_compress_default>,
                               Lz4<LZ4_decompress_safe>}));
const Registration zstd(RowFor({"zstd", Compression::kZstd, 200, ZstdCompress, ZstdExpand}));

// Each producer has a thread and a partition of its own.
Contender SendingZstd(const char* name, int32_t producers) {
  const auto run = [=](benchmark::State& state) {
    constexpr size_t kBatches = 400;
    const Orders orders;
    Bed bed(Durability::kProcessCrash, producers);
    const auto send = [&](size_t number) {
      const auto producer = Must(bed.engine().NewProducer({.compression = Compression::kZstd}));
      for (size_t i = 0; i < kBatches; ++i) {
        for (const Record& record : orders.records[i % 16]) {
          Must(producer->Send(
              {.topic = kTopic, .partition = static_cast<int32_t>(number), .value = record.value}));
        }
      }
      Must(producer->Flush());
    };
    const auto threads = static_cast<size_t>(producers);
    WarmMemory(threads * kBatches * orders.texts[0].size() / 2);
    for (auto _ : state) {
      state.counters[kProduced] = producers * orders.Bytes(kBatches) /
                                  TimeMicroseconds([&] { RunOnThreads(threads, send); });
    }
    RequireTotalRecords(bed, producers * int64_t{kBatches * kBatchRecords});
  };
  return {name, 1, run};
}

const Registration producers({
    .name = "compression/producers",
    .title = "Send of 200-byte JSON records with zstd, from one producer and from two",
    .contenders = {SendingZstd("2 producers", 2), SendingZstd("1 producer", 1)},
    .comparisons = {{kProduced, "2 producers", "1 producer", AtLeast(1.5), AtLeast(1.9)}},
});

}  // namespace
}  // namespace inlog::bench
