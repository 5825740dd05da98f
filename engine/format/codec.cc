#include "format/codec.h"

#include <lz4frame.h>
#include <snappy.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "base/errors.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

constexpr int kGzipWindowBits = 15 + 16;
constexpr std::string_view kXerialHeader("\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16);
constexpr size_t kXerialMagicBytes = 8;

absl::Status Malformed() { return Error(Reason::kCorruption, "a batch does not decompress"); }

absl::Status TooLarge() {
  return Error(Reason::kCorruption, "a batch expands past the limit of %d bytes",
               kExpandedBytesMax);
}

// Contexts are reused, because making one costs more than processing a small batch.
template <typename Context, auto kFree>
using Owned = std::unique_ptr<Context, decltype([](Context* context) { kFree(context); })>;

// What one call of a streaming decoder did.
struct Step {
  size_t consumed = 0;
  size_t produced = 0;
  bool frame_ended = false;
  bool failed = false;
};

// The size that a frame declares is optional and can be wrong, so the output grows as needed.
template <typename Decode>
absl::Status DecodeFrames(std::string_view in, ByteBuffer& out, Decode decode) {
  while (true) {
    if (out.size() == out.capacity()) {
      out.Reserve(std::clamp(2 * out.capacity(), size_t{256}, kExpandedBytesMax + 1));
    }
    const Step step = decode(in, out.data() + out.size(), out.capacity() - out.size());
    if (step.failed) return Malformed();
    in.remove_prefix(step.consumed);
    out.Resize(out.size() + step.produced);
    if (out.size() > kExpandedBytesMax) return TooLarge();
    if (step.frame_ended && in.empty()) return absl::OkStatus();
    if (step.consumed == 0 && step.produced == 0) return Malformed();
  }
}

void CompressGzip(std::string_view in, ByteBuffer& out) {
  z_stream stream{};
  INLOG_CHECK(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, 8,
                           Z_DEFAULT_STRATEGY) == Z_OK);
  stream.next_in = reinterpret_cast<const Bytef*>(in.data());
  stream.avail_in = static_cast<uInt>(in.size());
  stream.avail_out = static_cast<uInt>(deflateBound(&stream, in.size()));
  stream.next_out = reinterpret_cast<Bytef*>(out.Room(stream.avail_out));
  INLOG_CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  out.Resize(out.size() + stream.total_out);
  deflateEnd(&stream);
}

absl::Status DecompressGzip(std::string_view compressed, ByteBuffer& out) {
  z_stream stream{};
  INLOG_CHECK(inflateInit2(&stream, kGzipWindowBits) == Z_OK);
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  return DecodeFrames(compressed, out, [&](std::string_view in, char* room, size_t room_bytes) {
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = static_cast<uInt>(in.size());
    stream.next_out = reinterpret_cast<Bytef*>(room);
    stream.avail_out = static_cast<uInt>(room_bytes);
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result == Z_STREAM_END) inflateReset(&stream);
    return Step{in.size() - stream.avail_in, room_bytes - stream.avail_out, result == Z_STREAM_END,
                result != Z_OK && result != Z_STREAM_END};
  });
}

void CompressSnappy(std::string_view in, ByteBuffer& out) {
  constexpr size_t kBlockBytes = size_t{64} << 10;
  out.Append(kXerialHeader);
  for (size_t at = 0; at < in.size(); at += kBlockBytes) {
    const std::string_view block = in.substr(at, kBlockBytes);
    char* const room = out.Room(4 + snappy::MaxCompressedLength(block.size()));
    size_t size = 0;
    snappy::RawCompress(block.data(), block.size(), room + 4, &size);
    Put<uint32_t>(room, static_cast<uint32_t>(size));
    out.Resize(out.size() + 4 + size);
  }
}

absl::Status DecompressSnappyBlock(std::string_view block, ByteBuffer& out) {
  size_t size = 0;
  if (!snappy::GetUncompressedLength(block.data(), block.size(), &size)) return Malformed();
  if (out.size() + size > kExpandedBytesMax) return TooLarge();
  if (!snappy::RawUncompress(block.data(), block.size(), out.Room(size + 1))) return Malformed();
  out.Resize(out.size() + size);
  return absl::OkStatus();
}

// Java writes blocks in xerial's framing; librdkafka writes one bare block.
absl::Status DecompressSnappy(std::string_view compressed, ByteBuffer& out) {
  if (!compressed.starts_with(kXerialHeader.substr(0, kXerialMagicBytes))) {
    return DecompressSnappyBlock(compressed, out);
  }
  WireReader in(compressed);
  in.Raw(kXerialHeader.size());
  while (in.left() > 0)
    INLOG_RETURN_IF_ERROR(DecompressSnappyBlock(in.Raw(in.Fixed<uint32_t>()), out));
  return in.ok() ? absl::OkStatus() : Malformed();
}

void CompressLz4(std::string_view in, ByteBuffer& out) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;  // Java refuses linked blocks.
  // This is the maximum block size. One block decompresses a sixth faster than several of 64 KiB,
  // and is smaller.
  preferences.frameInfo.blockSizeID = LZ4F_max256KB;
  const size_t bound = LZ4F_compressFrameBound(in.size(), &preferences);
  const size_t size =
      LZ4F_compressFrame(out.Room(bound), bound, in.data(), in.size(), &preferences);
  INLOG_CHECK(LZ4F_isError(size) == 0);
  out.Resize(out.size() + size);
}

absl::Status DecompressLz4(std::string_view compressed, ByteBuffer& out) {
  thread_local const Owned<LZ4F_dctx, LZ4F_freeDecompressionContext> context([] {
    LZ4F_dctx* made = nullptr;
    INLOG_CHECK(LZ4F_isError(LZ4F_createDecompressionContext(&made, LZ4F_VERSION)) == 0);
    return made;
  }());
  LZ4F_resetDecompressionContext(context.get());
  return DecodeFrames(compressed, out, [&](std::string_view in, char* room, size_t room_bytes) {
    size_t consumed = in.size();
    const size_t result =
        LZ4F_decompress(context.get(), room, &room_bytes, in.data(), &consumed, nullptr);
    return Step{consumed, room_bytes, result == 0, LZ4F_isError(result) != 0};
  });
}

void CompressZstd(std::string_view in, ByteBuffer& out) {
  thread_local const Owned<ZSTD_CCtx, ZSTD_freeCCtx> context(ZSTD_createCCtx());
  const size_t bound = ZSTD_compressBound(in.size());
  const size_t size = ZSTD_compressCCtx(context.get(), out.Room(bound), bound, in.data(), in.size(),
                                        ZSTD_CLEVEL_DEFAULT);
  INLOG_CHECK(ZSTD_isError(size) == 0);
  out.Resize(out.size() + size);
}

absl::Status DecompressZstd(std::string_view compressed, ByteBuffer& out) {
  thread_local Owned<ZSTD_DCtx, ZSTD_freeDCtx> context;
  if (context == nullptr) context.reset(ZSTD_createDCtx());
  // A frame that does not declare its size can leave a window of 128 MiB in the context.
  constexpr size_t kKeptBytesMax = size_t{4} << 20;
  const absl::Cleanup shrink = [] {
    if (ZSTD_sizeof_DCtx(context.get()) > kKeptBytesMax) context.reset();
  };
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  // With room for all of it, zstd needs no window of its own.
  const auto declared = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
  if (declared < ZSTD_CONTENTSIZE_ERROR && declared > kExpandedBytesMax) return TooLarge();
  if (declared < ZSTD_CONTENTSIZE_ERROR) out.Reserve(declared);
  return DecodeFrames(compressed, out, [&](std::string_view in, char* room, size_t room_bytes) {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{room, room_bytes, 0};
    const size_t result = ZSTD_decompressStream(context.get(), &output, &input);
    return Step{input.pos, output.pos, result == 0, ZSTD_isError(result) != 0};
  });
}

struct Codec {
  void (*compress)(std::string_view in, ByteBuffer& out);
  absl::Status (*decompress)(std::string_view in, ByteBuffer& out);
};

// From Kafka's id 1 on.
constexpr auto kCodecs = std::to_array<Codec>({{CompressGzip, DecompressGzip},
                                               {CompressSnappy, DecompressSnappy},
                                               {CompressLz4, DecompressLz4},
                                               {CompressZstd, DecompressZstd}});

}  // namespace

void ByteBuffer::Reserve(size_t capacity) {
  if (capacity <= capacity_) return;
  auto grown =
      std::make_unique_for_overwrite<char[]>(capacity);  // NOLINT(modernize-avoid-c-arrays)
  if (data_ != nullptr) std::memcpy(grown.get(), data(), size_);
  data_ = std::move(grown);
  capacity_ = capacity;
}

void ByteBuffer::Append(std::string_view bytes) {
  if (bytes.empty()) return;
  std::memcpy(Room(bytes.size()), bytes.data(), bytes.size());
  size_ += bytes.size();
}

void Compress(Compression codec, std::string_view records, ByteBuffer& out) {
  kCodecs.at(static_cast<size_t>(codec) - 1).compress(records, out);
}

absl::Status Decompress(unsigned codec, std::string_view compressed, ByteBuffer& out) {
  if (codec - 1 >= kCodecs.size())
    return Error(Reason::kCorruption, "a batch has the unknown codec %d", codec);
  return kCodecs[codec - 1].decompress(compressed, out);
}

}  // namespace inlog::internal
