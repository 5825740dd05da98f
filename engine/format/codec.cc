#include "format/codec.h"

#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <snappy.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <array>
#include <cstring>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "base/errors.h"
#include "format/per_thread.h"
#include "format/repeatable_gzip.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

constexpr std::string_view kXerialHeader("\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16);
constexpr size_t kXerialMagicBytes = 8;

absl::Status Malformed() { return Error(Reason::kCorruption, "a batch does not decompress"); }

absl::Status TooLarge() {
  return Error(Reason::kCorruption, "a batch expands past the limit of %d bytes",
               kExpandedBytesMax);
}

// Contexts are reused, because making one costs more than processing a small batch.
template <typename Context, auto kMake, auto kFree>
class Reused {
 public:
  Context* get() {
    if (context_ == nullptr) context_.reset(kMake());
    if (context_ == nullptr) throw std::bad_alloc();
    return context_.get();
  }
  void Free() { context_.reset(); }

 private:
  struct Deleter {
    void operator()(Context* context) const { kFree(context); }
  };
  std::unique_ptr<Context, Deleter> context_;
};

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

// ISA-L does not write through the pointers to its input.
uint8_t* IsalBytes(const char* bytes) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(bytes));
}

struct Deflater {
  // Both start as zeros. ISA-L's stateless init leaves parts unset, and they affect the output.
  isal_zstream stream{};
  std::array<uint8_t, ISAL_DEF_LVL1_DEFAULT> tables{};
};

void CompressGzip(std::string_view in, ByteBuffer& out) {
  // Bytes that do not compress are stored in blocks of up to 65,535, each after 5 bytes of header.
  constexpr size_t kFramingBytes = 64;
  const size_t bound = in.size() + (5 * (in.size() / 65'535)) + kFramingBytes;
  auto& [stream, tables] = PerThread<Deflater>();
  isal_deflate_stateless_init(&stream);
  // Level 0 has fixed codes, which make JSON a third larger. Levels 2 and 3 save less than 1%.
  stream.level = RepeatableGzip::IsWanted() ? 0 : 1;
  stream.level_buf = tables.data();
  stream.level_buf_size = static_cast<uint32_t>(tables.size());
  stream.gzip_flag = IGZIP_GZIP;
  stream.end_of_stream = 1;
  stream.next_in = IsalBytes(in.data());
  stream.avail_in = static_cast<uint32_t>(in.size());
  stream.next_out = IsalBytes(out.Room(bound));
  stream.avail_out = static_cast<uint32_t>(bound);
  INLOG_CHECK(isal_deflate_stateless(&stream) == COMP_OK);
  out.Resize(out.size() + stream.total_out);
}

// The format requires a reader to refuse these flags, and ISA-L does not look at them.
bool HasReservedGzipFlags(std::string_view member) {
  constexpr size_t kFlagsAt = 3;
  return member.size() > kFlagsAt && (static_cast<uint8_t>(member[kFlagsAt]) & 0xE0U) != 0;
}

absl::Status DecompressGzip(std::string_view compressed, ByteBuffer& out) {
  auto& state = PerThread<inflate_state>();
  bool between_members = true;
  return DecodeFrames(compressed, out, [&](std::string_view in, char* room, size_t room_bytes) {
    if (between_members) {
      if (HasReservedGzipFlags(in)) return Step{.failed = true};
      isal_inflate_init(&state);
      state.crc_flag = ISAL_GZIP;
    }
    state.next_in = IsalBytes(in.data());
    state.avail_in = static_cast<uint32_t>(in.size());
    state.next_out = IsalBytes(room);
    state.avail_out = static_cast<uint32_t>(room_bytes);
    const int result = isal_inflate(&state);
    between_members = state.block_state == ISAL_BLOCK_FINISH;
    return Step{in.size() - state.avail_in, room_bytes - state.avail_out, between_members,
                result != ISAL_DECOMP_OK};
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

LZ4F_dctx* NewLz4Context() {
  LZ4F_dctx* made = nullptr;
  return LZ4F_isError(LZ4F_createDecompressionContext(&made, LZ4F_VERSION)) == 0 ? made : nullptr;
}

absl::Status DecompressLz4(std::string_view compressed, ByteBuffer& out) {
  auto& context = PerThread<Reused<LZ4F_dctx, NewLz4Context, LZ4F_freeDecompressionContext>>();
  LZ4F_resetDecompressionContext(context.get());
  return DecodeFrames(compressed, out, [&](std::string_view in, char* room, size_t room_bytes) {
    size_t consumed = in.size();
    const size_t result =
        LZ4F_decompress(context.get(), room, &room_bytes, in.data(), &consumed, nullptr);
    return Step{consumed, room_bytes, result == 0, LZ4F_isError(result) != 0};
  });
}

void CompressZstd(std::string_view in, ByteBuffer& out) {
  auto& context = PerThread<Reused<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx>>();
  const size_t bound = ZSTD_compressBound(in.size());
  const size_t size = ZSTD_compressCCtx(context.get(), out.Room(bound), bound, in.data(), in.size(),
                                        ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  INLOG_CHECK(ZSTD_isError(size) == 0);
  out.Resize(out.size() + size);
}

absl::Status DecompressZstd(std::string_view compressed, ByteBuffer& out) {
  auto& reused = PerThread<Reused<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx>>();
  ZSTD_DCtx* const context = reused.get();
  // A frame that does not declare its size can leave a window of 128 MiB in the context.
  constexpr size_t kKeptBytesMax = size_t{4} << 20;
  const absl::Cleanup shrink = [&] {
    if (ZSTD_sizeof_DCtx(context) > kKeptBytesMax) reused.Free();
  };
  ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
  // With room for all of it, zstd needs no window of its own.
  const auto declared = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
  if (declared < ZSTD_CONTENTSIZE_ERROR && declared > kExpandedBytesMax) return TooLarge();
  if (declared < ZSTD_CONTENTSIZE_ERROR) out.Reserve(declared);
  return DecodeFrames(compressed, out, [&](std::string_view in, char* room, size_t room_bytes) {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{room, room_bytes, 0};
    const size_t result = ZSTD_decompressStream(context, &output, &input);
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

constinit std::atomic<int> RepeatableGzip::count_{0};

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
