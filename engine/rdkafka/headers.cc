#include "rdkafka/headers.h"

namespace inlog::internal::rdkafka {
namespace {

Code GiveValue(const Headers::Entry& entry, const void** value, size_t* size) {
  *value = entry.value ? entry.value->c_str() : nullptr;
  *size = entry.value ? entry.value->size() : 0;
  return kNoError;
}

}  // namespace

Headers::Headers(const HeadersView& stored) {
  entries.reserve(stored.size());
  for (const Header& header : stored) {
    entries.push_back(std::make_shared<const Entry>(
        Entry{std::string(header.key), std::optional<std::string>(header.value)}));
  }
}

std::vector<Header> Headers::Views() const {
  std::vector<Header> views;
  views.reserve(entries.size());
  for (const auto& entry : entries) views.push_back({entry->name, entry->value});
  return views;
}

size_t Headers::bytes() const {
  size_t sum = 0;
  for (const auto& entry : entries)
    sum += entry->name.size() + (entry->value ? entry->value->size() : 0);
  return sum;
}

extern "C" {

rd_kafka_headers_t* rd_kafka_headers_new(size_t /*initial_count*/) {
  return (new Headers())->handle();
}
void rd_kafka_headers_destroy(rd_kafka_headers_t* hdrs) {
  if (hdrs != nullptr) delete &Headers::Of(hdrs);
}
rd_kafka_headers_t* rd_kafka_headers_copy(const rd_kafka_headers_t* src) {
  return (new Headers(Headers::Of(src)))->handle();
}
size_t rd_kafka_header_cnt(const rd_kafka_headers_t* hdrs) {
  return Headers::Of(hdrs).entries.size();
}

Code rd_kafka_header_add(rd_kafka_headers_t* hdrs, const char* name, ssize_t name_size,
                         const void* value, ssize_t value_size) {
  const auto bytes = [](const char* start, ssize_t size) {
    return size < 0 ? std::string(Text(start)) : std::string(start, static_cast<size_t>(size));
  };
  Headers::Entry entry{bytes(name, name_size), std::nullopt};
  if (value != nullptr) entry.value = bytes(static_cast<const char*>(value), value_size);
  Headers::Of(hdrs).entries.push_back(std::make_shared<const Headers::Entry>(std::move(entry)));
  return kNoError;
}

Code rd_kafka_header_remove(rd_kafka_headers_t* hdrs, const char* name) {
  // The name may belong to an entry that is removed.
  const std::string wanted(name);
  const size_t removed = std::erase_if(Headers::Of(hdrs).entries,
                                       [&](const auto& entry) { return entry->name == wanted; });
  return removed != 0 ? kNoError : RD_KAFKA_RESP_ERR__NOENT;
}

Code rd_kafka_header_get_last(const rd_kafka_headers_t* hdrs, const char* name, const void** valuep,
                              size_t* sizep) {
  const auto& entries = Headers::Of(hdrs).entries;
  const auto last = std::find_if(entries.rbegin(), entries.rend(),
                                 [&](const auto& entry) { return entry->name == name; });
  return last != entries.rend() ? GiveValue(**last, valuep, sizep) : RD_KAFKA_RESP_ERR__NOENT;
}

Code rd_kafka_header_get(const rd_kafka_headers_t* hdrs, size_t idx, const char* name,
                         const void** valuep, size_t* sizep) {
  for (const auto& entry : Headers::Of(hdrs).entries) {
    if (entry->name == name && idx-- == 0) return GiveValue(*entry, valuep, sizep);
  }
  return RD_KAFKA_RESP_ERR__NOENT;
}

Code rd_kafka_header_get_all(const rd_kafka_headers_t* hdrs, size_t idx, const char** namep,
                             const void** valuep, size_t* sizep) {
  const auto& entries = Headers::Of(hdrs).entries;
  if (idx >= entries.size()) return RD_KAFKA_RESP_ERR__NOENT;
  *namep = entries[idx]->name.c_str();
  return GiveValue(*entries[idx], valuep, sizep);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
