#include "floors.h"

#include <fcntl.h>
#include <isa-l/crc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "row.h"

namespace inlog::bench {
namespace {

char* Map(int descriptor, size_t size, int protection) {
  void* const data = mmap(nullptr, size, protection, MAP_SHARED, descriptor, 0);
  Require(data != MAP_FAILED, "mmap to succeed");
  return static_cast<char*>(data);
}

}  // namespace

uint32_t Checksum(std::string_view bytes) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~uint32_t{0});
}

BareLog::BareLog(size_t capacity)
    : capacity_(capacity),
      descriptor_(open((scratch_.path() + "/log").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
  Require(posix_fallocate(descriptor_, 0, static_cast<off_t>(capacity)) == 0, "room on the disk");
  Sync();
  writable_ = Map(descriptor_, capacity, PROT_READ | PROT_WRITE);
  readable_ = Map(descriptor_, capacity, PROT_READ);
  WarmMemory(capacity);
}

BareLog::~BareLog() {
  munmap(writable_, capacity_);
  munmap(readable_, capacity_);
  close(descriptor_);
}

void BareLog::Write(std::string_view bytes) {
  const auto position = static_cast<off_t>(end_.fetch_add(bytes.size()));
  Require(pwrite(descriptor_, bytes.data(), bytes.size(), position) == std::ssize(bytes),
          "pwrite to succeed");
}

void BareLog::Prewrite() {
  const std::string zeros(4096, '\0');
  while (end() < capacity_) Write(std::string_view(zeros).substr(0, capacity_ - end()));
  Sync();
  end_ = 0;
}

void BareLog::Sync() const { Require(fdatasync(descriptor_) == 0, "fdatasync to succeed"); }

void AppendFloor(benchmark::State& state, const Workload& workload) {
  const size_t size = workload.StoredBytes();
  BareLog log(size * static_cast<size_t>(state.max_iterations));
  Payloads payloads;
  for (auto _ : state) {
    if (workload.durability == Durability::kProcessCrash) {
      log.Append(payloads.Next(size));
    } else {
      log.Write(payloads.Next(size));
      log.Sync();
    }
  }
  SetRate(state, workload.records);
}

void ReadFloor(benchmark::State& state, const Workload& workload) {
  const size_t size = workload.StoredBytes();
  const size_t total = size * static_cast<size_t>(state.max_iterations);
  BareLog log(total);
  Payloads payloads;
  while (log.end() < total) log.Append(payloads.Next(size));
  size_t position = 0;
  for (auto _ : state) {
    log.Read(position, size);
    position += size;
  }
  SetRate(state, workload.records);
}

}  // namespace inlog::bench
